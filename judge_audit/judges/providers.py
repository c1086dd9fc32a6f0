"""The hosted providers that a model's name can begin with, as in `anthropic:claude-sonnet-4-6`."""

import os
from typing import NamedTuple
from urllib.parse import urlsplit

from judge_audit.errors import InputError

LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Provider(NamedTuple):
    """Where a provider is, and where its key is kept. One that is `native` has an API of its own."""

    name: str
    key_variables: tuple[str, ...]
    address_variable: str
    address: str | None = None
    native: bool = False

    def address_here(self) -> str | None:
        """The address that the environment gives, or else the usual one. None leaves it to the provider's client."""
        address = os.environ.get(self.address_variable, "").strip().rstrip("/") or self.address
        if self.name == "azure" and not address:
            raise InputError(f"Put your Azure resource's address in the variable {self.address_variable}.")
        if self.name == "ollama" and address:  # its variable may be a bare host
            address = address if "://" in address else f"http://{address}{'' if ':' in address else ':11434'}"
        if self.name in _PATHS and address and not urlsplit(address).path:
            return address + _PATHS[self.name]
        return address

    def key_variable(self, base_url: str | None) -> str | None:
        """The variable with its key. Unasked, that key goes to no other company's server."""
        own = [*_HOSTS.get(self.name, ()), urlsplit(os.environ.get(self.address_variable, "")).hostname]
        if urlsplit(base_url or "").hostname not in (None, *LOOPBACK, *own):
            return None
        return next(filter(os.environ.get, self.key_variables), self.key_variables[0])


OPENAI = Provider("openai", ("OPENAI_API_KEY",), "OPENAI_BASE_URL")
PROVIDERS = {
    provider.name: provider
    for provider in (
        OPENAI,
        Provider("azure", ("AZURE_OPENAI_API_KEY",), "AZURE_OPENAI_ENDPOINT"),
        Provider("openrouter", ("OPENROUTER_API_KEY",), "OPENROUTER_API_BASE", "https://openrouter.ai/api/v1"),
        Provider("ollama", ("OLLAMA_API_KEY",), "OLLAMA_HOST", "http://localhost:11434"),
        Provider("anthropic", ("ANTHROPIC_API_KEY",), "ANTHROPIC_BASE_URL", native=True),
        Provider("gemini", ("GEMINI_API_KEY", "GOOGLE_API_KEY"), "GOOGLE_GEMINI_BASE_URL", native=True),
        Provider("bedrock", ("AWS_BEARER_TOKEN_BEDROCK",), "AWS_ENDPOINT_URL_BEDROCK_RUNTIME", native=True),
    )
}
_PATHS = {"azure": "/openai/v1", "ollama": "/v1"}
_HOSTS = {
    "openai": ("api.openai.com",),
    "openrouter": ("openrouter.ai",),
    "ollama": ("ollama.com",),
    "anthropic": ("api.anthropic.com",),
    "gemini": ("generativelanguage.googleapis.com",),
}


def provider_of(model: str) -> tuple[Provider | None, str]:
    """The provider that a model's name begins with, and the name that the provider knows.

    >>> provider, name = provider_of("ollama:qwen3:8b")
    >>> provider.name, name, provider_of("qwen3:8b")
    ('ollama', 'qwen3:8b', (None, 'qwen3:8b'))
    """
    prefix, _, name = model.partition(":")
    return (PROVIDERS[prefix], name) if name and prefix in PROVIDERS else (None, model)
