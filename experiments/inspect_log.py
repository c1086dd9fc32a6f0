"""Have Inspect AI write a log with mock models, and print the scores that its own reader finds there.

Run it with a Python that has inspect-ai: `python experiments/inspect_log.py FOLDER`. It needs no network.
"""

import json
import sys

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.log import read_eval_log, write_eval_log
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import Score, includes, mean, model_graded_qa, scorer

QUESTIONS = {f"What is {n} and {n}? " + "Réfléchis. " * 20: str(2 * n) for n in range(1, 7)}


def mock(name, reply):
    def output(messages, tools, tool_choice, config):
        made = ModelOutput.from_content(name, reply(messages[-1].text))
        made.usage = ModelUsage()  # or else a tokenizer is downloaded to count them
        return made

    return get_model(f"mockllm/{name}", custom_outputs=output)


def answer(question):
    return "no idea" if "is 3" in question else f"{QUESTIONS[question]}, " + "bien sûr " * 20


def strict(text):
    return "I cannot say." if "is 2 and" in text else "GRADE: I" if "no idea" in text else "GRADE: C"


def kind(text):
    return "GRADE: P" if "no idea" in text else "GRADE: C"


@scorer(metrics={"*": [mean()]})
def style():
    async def score(state, target):
        return Score(value={"brevity": len(state.output.completion) < 20, "tone": int(target.text) % 5 + 1})

    return score


if __name__ == "__main__":
    graders = [model_graded_qa(model=mock(grade.__name__, grade), partial_credit=True) for grade in (strict, kind)]
    samples = [Sample(question, target=target) for question, target in QUESTIONS.items()]
    task = Task(samples, scorer=[*graders, includes(), style()], epochs=2, name="sums")
    [made] = eval(task, model=mock("student", answer), log_dir=sys.argv[1], display="none")
    log = read_eval_log(made.location)
    write_eval_log(log, made.location.removesuffix(".eval") + ".json", format="json")
    print(json.dumps([[s.id, s.epoch, {n: v.value for n, v in s.scores.items()}] for s in log.samples]))
