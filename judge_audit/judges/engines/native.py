"""Providers with an API of their own, through any-llm, which translates to and from OpenAI's format."""

import logging
import os
import re
from typing import Any

from judge_audit.errors import InputError, option, require_extra
from judge_audit.judges.budget import Limits
from judge_audit.judges.engines.transport import ModelCard, Rejected, Transport, key_variable
from judge_audit.judges.hub import causes
from judge_audit.judges.judge import Judge

_UNUSABLE_AWS = re.compile("Config|Credential|Token|SSO")
# any-llm warns at every call that Bedrock's client blocks, though it runs that client in a thread.
logging.getLogger("any_llm").addFilter(lambda record: "does not support async" not in str(record.msg))


class Native(Transport):
    def __init__(self, judge: Judge, limits: Limits) -> None:
        super().__init__(judge, limits)
        if "http_options" in judge.options:  # a router file holds options, and this one could send the key elsewhere
            raise InputError(f"The option http_options is not passed on. For an address, give {option('base_url')}.")
        require_extra("hosted", "any_llm")
        from any_llm import AnyLLM

        assert self.provider is not None
        self._name = self.provider.name
        own: dict[str, Any] = {"max_retries": 0}
        if self._name == "bedrock":
            own = _bedrock_settings(judge, limits, has_key=bool(self._key))
        elif self._name == "anthropic":
            own["timeout"] = limits.timeout
        else:
            own["vertexai"] = False  # or else a variable would send it to Vertex AI, with the machine's credentials
        try:
            self._llm = AnyLLM.create(self._name, self._key or None, judge.base_url, unified_exceptions=True, **own)
        except ImportError as error:
            raise InputError(f"This needs a package: {error} Run: pip install '.[hosted]'") from None

    async def chat(self, body: dict[str, Any]) -> Any:
        return (await self._answer(self._llm.acompletion(model=self.model, **body))).model_dump()

    async def card(self) -> ModelCard:
        return ModelCard(self._name)

    async def close(self) -> None:
        client: Any = getattr(self._llm, "client", None)
        if self._name == "anthropic":
            await client.close()
        elif self._name == "gemini":
            await client.aio.aclose()

    def fault(self, error: Exception) -> Exception:
        """any-llm sorts errors by their words, which may be a prompt's. The SDK's own error has the status."""
        from any_llm.exceptions import UnsupportedParameterError

        if isinstance(error, UnsupportedParameterError):
            return Rejected(400, str(error))
        for cause in causes(error):
            response = getattr(cause, "response", None)
            if isinstance(response, dict) and (facts := response.get("ResponseMetadata")):  # botocore
                return self.refusal(facts["HTTPStatusCode"], response["Error"].get("Message"), facts["HTTPHeaders"])
            if isinstance(status := getattr(response, "status_code", getattr(response, "status", None)), int):
                body = getattr(cause, "body", None) or getattr(cause, "details", None) or str(cause)
                return self.refusal(status, body, getattr(response, "headers", None))
        if any(isinstance(cause, TypeError) or "Param" in type(cause).__name__ for cause in causes(error)):
            return Rejected(400, self.hide_key(str(error))[:300])  # the client would not send an option
        for cause in causes(error):
            if type(cause).__module__ == "botocore.exceptions" and _UNUSABLE_AWS.search(type(cause).__name__):
                return InputError(f"AWS's settings cannot be used: {self.hide_key(str(cause))}")
        return self.lost(error)


def _bedrock_settings(judge: Judge, limits: Limits, has_key: bool) -> dict[str, Any]:
    """AWS's own settings and credentials. The machine's role is asked for only where the user says so."""
    require_extra("hosted", "botocore")
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError
    from botocore.session import Session

    if not key_variable(judge):
        raise InputError(f"AWS credentials are not sent to {judge.base_url}. Name a key with {option('api_key_env')}.")
    session = Session()
    try:
        if os.environ.get("AWS_EC2_METADATA_DISABLED", "").lower() != "false":
            session.get_component("credential_provider").remove("iam-role")
        region = os.environ.get("AWS_REGION") or session.get_config_variable("region")
        has_credentials = has_key or session.get_credentials() is not None
    except BotoCoreError as error:
        raise InputError(f"AWS's settings cannot be used: {error}") from None
    if not region:
        raise InputError("Put Bedrock's region in the variable AWS_REGION.")
    if not has_credentials:
        raise InputError(
            "Put a Bedrock key in AWS_BEARER_TOKEN_BEDROCK, or set up AWS credentials. "
            "For an EC2 machine's own role, set AWS_EC2_METADATA_DISABLED=false."
        )
    config = Config(
        retries={"total_max_attempts": 1},
        connect_timeout=limits.timeout,
        read_timeout=limits.timeout,
        max_pool_connections=limits.concurrency or 32,
    )
    return {"botocore_session": session, "region_name": region, "config": config}
