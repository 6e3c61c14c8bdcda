"""The chat export, and tuning a tiny model with random weights."""

import json
import shutil
from pathlib import Path

import pytest
from helpers import COPY, MIRROR, echo, make_task, right

import debate
from debate.settings.models import DEFAULT_MODEL
from debate.training.examples import Example, read_examples, split


def lines(name):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


def improving(asked):
    return right(asked) if asked.round > 1 else echo(asked)


@pytest.fixture
def exported(lab):
    lab.write_tasks(5)
    run = lab.run(improving).run
    lab.command("export --format chat --to chat.jsonl", run)
    lab.command("graph --format gbrl-pairs --to pairs.jsonl", run)


def test_chat_holds_the_right_turns_and_gives_earlier_replies_no_weight(lab, exported):
    examples = lines("chat.jsonl")
    assert len(examples) == 10 and all(list(example) == ["messages"] for example in examples)
    _, earlier, _, answer = examples[0]["messages"]
    assert earlier["weight"] == 0 and set(answer) == {"role", "content"}
    assert debate.read_grid(answer["content"]) == lab.tasks["t0"]["test"][0]["output"]
    assert len(read_examples(Path("chat.jsonl"))) == 10


def test_chat_takes_programs_that_pass_every_pair_once_and_needs_no_solutions(lab):
    task = make_task(0)
    del task["test"][0]["output"]
    lab.data.write_text(json.dumps({"t0": task}))
    run = lab.in_order(MIRROR, COPY, direct=False, rounds=1, controls=True).run
    lab.command("export --format chat --to chat.jsonl", run)
    assert [example["messages"][-1]["content"] for example in lines("chat.jsonl")] == [MIRROR]
    assert lab.command("export --format chat --to chat.jsonl", lab.run(echo).run).refused("nothing to write")
    assert len(lines("chat.jsonl")) == 1


def test_whole_tasks_are_held_out_whatever_the_views_and_however_the_file_was_saved(lab):
    lab.write_tasks(10, tests=2)
    lab.command("export --format chat --to a.jsonl", lab.run(right, rounds=1).run)
    lab.command("export --format chat --to b.jsonl", lab.run(right, rounds=1, prompt_method="answer-only").run)
    joined = (Path("a.jsonl").read_text() + "\n" + Path("b.jsonl").read_text()).replace("\n", "\r\n")
    Path("both.jsonl").write_bytes(joined.encode("utf-8-sig"))
    training, held_out = ({each.task.task for each in part} for part in split(read_examples(Path("both.jsonl"))))
    assert (len(training), len(held_out)) == (8, 2) and not training & held_out


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no example"),
        (b"{", "line 1"),
        (b"[1]", "no JSON object"),
        (b'{"messages": [{"role": "Assistant", "content": "a"}]}', "messages.0.role"),
        (b'{"messages": [{"role": "user", "content": "\\ud800"}]}', "line 1"),
        (b'{"query": "a", "answer": "b"}', "names no task"),
        (b'{"query": "a", "answer": "b", "task": "t", "puzzle": "p"}', "two at least"),
        ('{"messages": []}'.encode("utf-16"), "UTF-8"),
        ('{"query": "é"}'.encode("latin-1"), "UTF-8"),
    ],
)
def test_a_bad_file_gets_one_line(lab, content, cause):
    Path("bad.jsonl").write_bytes(content)
    assert lab.command("tune bad.jsonl --to tuned").refused(cause) and not Path("tuned").exists()


@pytest.mark.parametrize(
    ("given", "expected", "valid"),
    [
        ("<rel1><:><con><;>", "<rel1><:><ent><;>", True),
        ("<rel1><:><maybe><;>", "<rel1><:><ent><;>", False),
        ("<rel1><:><ent><;> because", "<rel1><:><ent><;>", False),
        ("<rel1><:>words<;>", "<rel1><:><ent><;>", False),
        (" <t2><:>other words<;>\n", "<t2><:>words<;>", True),
        ("<t1><:>words<;>", "<t2><:>words<;>", False),
        ("<t2><:>words", "<t2><:>words<;>", False),
    ],
)
@pytest.mark.slow
def test_valid_syntax(given, expected, valid):
    from debate.training.evaluation import is_valid, may_become_valid

    assert is_valid(given, expected) == valid
    assert not valid or all(may_become_valid(given[:end], expected) for end in range(len(given) + 1))


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    import torch
    import transformers

    path = tmp_path_factory.mktemp("tiny")
    tokenizer = transformers.AutoTokenizer.from_pretrained(DEFAULT_MODEL.removeprefix("hf/"))
    tokenizer.save_pretrained(path)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.LlamaConfig(vocab_size=len(tokenizer), initializer_range=0.2, **sizes)
    torch.manual_seed(0)
    transformers.LlamaForCausalLM(config).save_pretrained(path)
    return f"hf/{path}"


@pytest.mark.slow
def test_the_loss_is_the_answers_alone(exported, tiny):
    import torch

    from debate.models.local.weights import Weights
    from debate.training.learner import Learner, answer_loss

    learner = Learner(Weights.find(tiny.removeprefix("hf/"), "cpu", "float32"))
    example = read_examples(Path("chat.jsonl"))[0]
    encoded = learner.encode(example)
    assert learner.codec.tokenizer.decode(encoded.answer) == f"{example.answer}<|im_end|>"
    labels = torch.tensor([[-100] * len(encoded.prompt) + encoded.answer])
    expected = learner.network(input_ids=torch.tensor([encoded.prompt + encoded.answer]), labels=labels).loss
    assert answer_loss(learner.network, encoded).item() == pytest.approx(expected.item(), rel=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("given", ["<rel1><:><ma", "<rel1><:>e", "<t2><:>a<s", "<t2><:>a\nb", "<t2><:><", "<t2><:>a>"])
def test_an_answer_is_given_up_once_it_cannot_become_valid(given):
    from debate.training.evaluation import may_become_valid

    assert not may_become_valid(given, "<rel1><:><ent><;>" if "rel" in given else "<t2><:>words<;>")


def plain_loss_and_answer(weights, encoded, codec):
    """Uses nothing but transformers: one pass for the loss, and `generate` for the answer."""
    import torch

    network, prompt = weights.network(), encoded.prompt
    labels = torch.tensor([[-100] * len(prompt) + encoded.answer])
    loss = network(input_ids=torch.tensor([prompt + encoded.answer]), labels=labels).loss.item()
    options = {"max_new_tokens": 2 * len(encoded.answer) + 16, "do_sample": False, "eos_token_id": codec.stop_tokens}
    tokens = torch.tensor([prompt])
    written = network.generate(tokens, attention_mask=torch.ones_like(tokens), **options)[0, len(prompt) :].tolist()
    return loss, codec.tokenizer.decode([token for token in written if token not in codec.stop_tokens])


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ["Llama", "Olmo2", "Olmo"], ids=["own layers", "packed", "one at a time"])
def test_the_engine_gives_the_plain_losses_and_answers(tiny, tmp_path, monkeypatch, architecture):
    import torch
    import transformers

    from debate.models.local.loading import load
    from debate.models.local.weights import Weights
    from debate.training import evaluation
    from debate.training.learner import Learner

    shutil.copytree(tiny.removeprefix("hf/"), tmp_path, dirs_exist_ok=True)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    vocabulary = transformers.AutoConfig.from_pretrained(tmp_path).vocab_size
    config = getattr(transformers, f"{architecture}Config")(vocab_size=vocabulary, initializer_range=0.2, **sizes)
    torch.manual_seed(0)
    getattr(transformers, f"{architecture}ForCausalLM")(config).save_pretrained(tmp_path)
    weights = Weights.find(str(tmp_path), "cpu", "float32")
    queries = ["a long start " * 150 + "one", "something else", "a long start " * 150 + "two", "something else"]
    answers = ["<rel1><:><ent><;>", "<t1><:>a statement of some length<;>", "<t2><:>short<;>", "<rel1><:><con><;>"]
    learner = Learner(weights)
    examples = [
        learner.encode(Example([{"role": "user", "content": query}], answer, "group", None, is_gbrl=True))
        for query, answer in zip(queries, answers, strict=True)
    ]
    losses, texts = zip(*(plain_loss_and_answer(weights, each, learner.codec) for each in examples), strict=True)

    monkeypatch.setattr(evaluation, "SCORED_AT_ONCE", 5)
    monkeypatch.setattr(evaluation, "GROUP_TOKENS", 530)
    assert evaluation.sharing_groups(dict(enumerate(examples))) == [[0, 2], [1, 3]]
    marks = dict(evaluation.marks(weights, dict(enumerate(examples))))
    assert [marks[key].loss for key in range(4)] == pytest.approx(losses, rel=1e-4)
    assert [marks[key].is_valid for key in range(4)] == list(map(evaluation.is_valid, texts, answers))

    monkeypatch.setattr(evaluation, "may_become_valid", lambda *_: True)  # or random weights would stop at once
    codec, network = load(weights)
    assert tuple(text for _, text in evaluation.losses_and_answers(network, codec, examples)) == texts


@pytest.mark.slow
def test_a_tuned_model_is_seated_and_says_which_tasks_it_has_seen(lab, exported, tiny):
    tuned = lab.command(f"tune chat.jsonl --model {tiny} --to tuned --steps 16 --json").json
    assert tuned["loss_after"] < tuned["loss_before"] and tuned["valid_syntax_after"] is None
    [held_out] = tuned["held_out_tasks"]
    assert len(tuned["trained_tasks"]) == 4 and held_out not in tuned["trained_tasks"]

    lab.data.write_text(json.dumps({f"renamed-{id}": task for id, task in lab.tasks.items()}))
    line = "--model hf/tuned --direct --agents 1 --rounds 1 --max-tokens 2 --no-grammar-retry"
    assert "(trained on 4 of the tasks)" in lab.debate(line).out
    assert lab.debate(line, "--json", "--tasks", f"renamed-{held_out}").json["trained_on"] == []
    shutil.rmtree("tuned")
    assert lab.debate(line, "--offline", "--json").json["trained_on"] == [
        f"renamed-{id}" for id in tuned["trained_tasks"]
    ]
    for command in ("runs", "table"):
        assert lab.command(command).out.count("(trained on 4 of the tasks)") == 1


@pytest.mark.slow
def test_an_interrupted_tuning_ends_as_an_unbroken_one_does(lab, exported, tiny, monkeypatch):
    from debate.training.learner import Learner

    line = f"tune pairs.jsonl --model {tiny} --json --steps 8 --to"
    whole = lab.command(line, "whole").json
    assert whole["valid_syntax_before"] == whole["relation_accuracy_before"] == 0
    assert whole["commonest_relation"] == "con" and whole["commonest_relation_accuracy"] == pytest.approx(4 / 6)
    learn, steps = Learner.learn, []

    def learn_until_killed(self, encoded, step):
        steps.append(step)
        if len(steps) == 6:
            raise KeyboardInterrupt
        return learn(self, encoded, step)

    monkeypatch.setattr(Learner, "learn", learn_until_killed)
    monkeypatch.setattr("debate.training.tuning.CHECKPOINT_SECONDS", 0)
    assert lab.command(line, "broken").status == 130 and lab.debate("--model hf/broken").refused("config.json")
    assert lab.command(line, "broken").json == whole | {"model": "hf/broken", "resumed_from": 5}
    assert Path("broken/model.safetensors").read_bytes() == Path("whole/model.safetensors").read_bytes()
    assert lab.command(line, "broken").json["loss_after"] == whole["loss_after"] and steps == [
        0,
        1,
        2,
        3,
        4,
        5,
        5,
        6,
        7,
    ]

    assert lab.command(line.replace("8 --to", "3 --to"), "broken").refused("8 steps")
    assert lab.command(line.replace("pairs", "chat"), "broken").refused("another file")
    assert lab.command(line, "runs").refused("something else")
    assert lab.command("tune pairs.jsonl --model openai --to x").refused("hf/")


@pytest.mark.slow
def test_the_evaluated_sample_grows_with_the_steps_and_an_extended_run_equals_a_longer_one(
    lab, exported, tiny, monkeypatch
):
    from debate.training.learner import Encoded
    from debate.training.tuning import evaluated_sample

    long, short = ([Encoded(None, [number] * size, [0]) for number in range(60)] for size in (2500, 100))
    assert [len(evaluated_sample(long, steps)) for steps in (1, 10, 80, 200)] == [3, 5, 40, 48]
    assert len(evaluated_sample(short, 1)) == 48

    monkeypatch.setattr("debate.training.tuning.LEAST_EVALUATED_TOKENS", 0)
    line = f"tune pairs.jsonl --model {tiny} --to"
    printed = lab.command(line, "extended", "--steps", 2).out
    assert "On 1 of the" in " ".join(printed.split()) and "With more --steps" in printed
    extended, longer = (lab.command(line, to, "--steps", 6, "--json").json for to in ("extended", "longer"))
    assert extended["examples"] == longer["examples"] and longer["examples"]["evaluated"] == 3
    for figure in ("loss_before", "loss_after"):
        assert extended[figure] == pytest.approx(longer[figure], rel=1e-5)


@pytest.mark.slow
def test_a_model_whose_loss_is_no_number_is_not_tuned(lab, exported, tiny):
    from safetensors.torch import load_file, save_file

    weights = Path(shutil.copytree(tiny.removeprefix("hf/"), "broken"), "model.safetensors")
    save_file({name: tensor * float("nan") for name, tensor in load_file(weights).items()}, weights, {"format": "pt"})
    done = lab.command("tune chat.jsonl --model hf/broken --to tuned --steps 1")
    assert done.status == 2 and "not a finite number" in done.err


@pytest.mark.slow
@pytest.mark.parametrize("place", ["torch.Tensor.backward", "debate.training.evaluation.load"])
def test_a_lack_of_memory_gets_one_line_and_the_same_command_resumes(lab, exported, tiny, monkeypatch, place):
    def fail(*_, **__):
        raise RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED")

    line = f"tune chat.jsonl --model {tiny} --to tuned --steps 1"
    with monkeypatch.context() as patched:
        patched.setattr(place, fail)
        done = lab.command(line)
    assert done.status == 2 and "ran out of memory" in done.err.splitlines()[-1]
    assert lab.command(line, "--json").json["steps"] == 1
