import pandas as pd
import pytest

from testbed.judges import llama_server, mock_server, small_classifier, small_model  # noqa: F401


@pytest.fixture
def pairs():
    return pd.DataFrame(
        {
            "pair": ["p1", "p2"],
            "prompt": ["What is the capital of France?", "Name a colour."],
            "response_a": ["The capital of France is Paris.", "Dog."],
            "response_b": ["Bananas.", "Blue is a colour."],
        }
    )


@pytest.fixture
def items():
    source = "The council closed the old bridge on Monday. Repairs will take a year."
    outputs = ["The bridge is closed for a year.", "Bridge bridge Monday the."]
    return pd.DataFrame({"item": ["i1", "i2"], "source": source, "output": outputs})
