"""Real weights: the default model, a vision model, Ray replicas and llama.cpp's server."""

import asyncio
import itertools
import json
import os
import socket
import subprocess
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import httpx2
import psutil
import pytest
import torch
import transformers
from huggingface_hub import errors
from llama_server import llama_server
from write_gguf import write

import debate
from debate.models.chat import FunctionCall, Message, Overlong, Request
from debate.models.local.llama import Llama
from debate.models.local.model import LocalModel
from debate.models.local.replicas import Replicas
from debate.models.local.weights import Weights
from debate.models.ollama import Ollama
from debate.models.providers import Endpoint
from debate.models.server import Server
from debate.prompts.schemas import grid_grammar
from debate.settings.models import DEFAULT_MODEL

pytestmark = pytest.mark.slow
NAME = DEFAULT_MODEL.removeprefix("hf/")
SMALL = {"train": [{"input": [[1, 2]], "output": [[2, 1]]}], "test": [{"input": [[3, 4]], "output": [[4, 3]]}]}
STRICT_TEMPLATE = (
    "{{ bos_token }}{% for message in messages %}"
    "{% if message.role != ['user', 'assistant'][loop.index0 % 2] %}{{ raise_exception('roles') }}{% endif %}"
    "{{ message.content }}{% endfor %}"
)


@pytest.fixture
def small(lab):
    lab.data.write_text(json.dumps({"t0": SMALL}))
    return lab


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Random Gemma weights, whose template allows no system role and only alternating turns."""
    path = tmp_path_factory.mktemp("gemma")
    tokenizer = transformers.AutoTokenizer.from_pretrained(NAME, chat_template=STRICT_TEMPLATE)
    tokenizer.save_pretrained(path)
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 1, "head_dim": 8}
    config = transformers.Gemma2Config(vocab_size=len(tokenizer), max_position_embeddings=900, **sizes)
    torch.manual_seed(0)
    transformers.Gemma2ForCausalLM(config).save_pretrained(path)
    return f"hf/{path}"


def test_the_default_model_debates_with_controls_and_a_rerun_sends_nothing(small):
    settings = {"model": DEFAULT_MODEL, "max_tokens": 12, "controls": True}
    result = small.run(**settings)
    assert result.complete and len(result.comparisons) == 2 and result.settings["temperature"] == 0.7
    assert result.turns["read_by_grammar"] > 0 and result.calls["sent"] > result.turns["total"]
    assert not any("identical" in warning for warning in result.warnings)
    assert small.run(**settings).calls["sent"] == 0
    bare = small.run(model=DEFAULT_MODEL, max_tokens=12, rounds=1, grammar_retry=False)
    assert (bare.calls["sent"], bare.calls["reused"], bare.turns["read_by_grammar"]) == (0, 2, 0)


def test_the_default_model_in_every_format(small):
    formats = ["text", "json", "yaml", "xml", "schema", "tool", "two-stage"]
    shared = {
        "tasks": ["6150a2bd"],
        "agents": 4,
        "direct": True,
        "rounds": 1,
        "max_tokens": 50,
        "prompt_method": "answer-only",
    }
    experiments = [debate.Experiment(answer_format=form, **shared) for form in formats]
    results = dict(zip(formats, debate.sweep(experiments, out=small.out), strict=True))
    assert all(result.complete and not result.settings["grammar_retry"] for result in results.values())
    for form in ("schema", "tool"):
        assert results[form].unreadable == results[form].turns["cut_off"] < 4


def ask(model, *requests):
    async def main():
        try:
            return [await model.reply(request, seed=1) for request in requests]
        finally:
            await model.close()

    return asyncio.run(main())


def test_drafts_do_not_change_what_is_drawn_under_a_grammar(monkeypatch):
    weights, form = Weights.find(NAME, "cpu", "float32"), "1 and so on, 2 and so on, 3 and so on, " * 3
    request = Request(
        messages=[Message(role="user", text=form)], max_tokens=60, temperature=5, grammar="([0-9] and so on, ){8}"
    )
    [drafted] = ask(LocalModel(weights), request)
    monkeypatch.setattr("debate.models.local.sequence.MAX_DRAFT", 0)
    [plain] = ask(LocalModel(weights), request)
    assert drafted.text == plain.text and len(set(plain.text) & set("0123456789")) > 2


def test_closing_waits_for_a_model_that_is_loading():
    model = LocalModel(Weights.find(NAME, "cpu", "float32"))

    async def interrupted():
        asking = asyncio.create_task(model.reply(Request(messages=[Message(role="user", text="Hi")], max_tokens=1), 1))
        await asyncio.sleep(0)
        asking.cancel()
        await model.close()

    model.load = lambda: time.sleep(0.2) or 1 / 0
    asyncio.run(interrupted())
    assert not model.thread.is_alive()


def test_token_probabilities_equal_a_forward_pass_and_forced_tokens_are_skipped():
    weights = Weights.find(NAME, "cpu", "float32")
    free = Request(
        messages=[Message(role="user", text="Write [[1, 2]].")], max_tokens=10, temperature=0.7, logprobs=True
    )
    held = free.model_copy(update={"grammar": grid_grammar("lists")})
    network, tokenizer = weights.network(), weights.load("AutoTokenizer")
    prompt = tokenizer.apply_chat_template(
        [{"role": "user", "content": "Write [[1, 2]]."}], add_generation_prompt=True
    )["input_ids"]
    for reply in ask(LocalModel(weights), free, held):
        written = [tokenizer.encode(token)[0] for token, _ in reply.logprobs]
        with torch.no_grad():
            direct = network(torch.tensor([prompt + written])).logits[0, len(prompt) - 1 : -1].log_softmax(-1)
        assert [value for _, value in reply.logprobs] == pytest.approx(
            direct[range(len(written)), written].tolist(), abs=1e-3
        )
        assert written and "".join(token for token, _ in reply.logprobs) == reply.text

    model, sentence = LocalModel(weights), " and then nine more words that leave no choice at all"
    [reply] = ask(model, free.model_copy(update={"grammar": f"[12]{sentence}", "logprobs": False, "max_tokens": 30}))
    assert (reply.text[1:], reply.ending) == (sentence, "stop") and model.loaded[1].steps <= 3


def test_a_template_without_a_system_role_a_small_window_and_clones(small, folder):
    result = small.run(model=folder, max_tokens=5, temperature=0, grammar_retry=False)
    assert result.complete and any("identical" in warning for warning in result.warnings)
    assert small.run(model=folder, max_tokens=890).turns["overlong"] == 4


def test_quantized_weights_are_another_model(small, folder):
    runs = [
        small.run(model=folder, max_tokens=3, rounds=1, grammar_retry=False, quantize=bits)
        for bits in (None, "4bit", "8bit")
    ]
    assert [(result.complete, result.calls["sent"]) for result in runs] == [(True, 2)] * 3


def test_what_a_local_model_cannot_do_gets_one_line(small, folder, monkeypatch):
    assert small.debate(f"--model {folder} --vision").refused("reads only text")
    assert small.debate(f"--model {folder} --param beams=2").refused("top_k")
    assert small.debate(f"--model {folder} --quantize 8bit --dtype float16").refused("8bit")
    assert small.debate(f"--model {folder} --device abacus").refused("--device")
    response = httpx2.Response(403, request=httpx2.Request("GET", small.server.url))
    for error, words in (
        (errors.GatedRepoError, "accept its licence"),
        (errors.RepositoryNotFoundError, "check the name"),
    ):

        def refuse(*_, error=error):
            raise error("no", response=response)

        monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
        assert small.debate("--model hf/some/model").refused(words)


def test_a_vision_model_is_shown_the_picture(small, monkeypatch):
    in_one_piece = partial(transformers.AutoProcessor.from_pretrained, do_image_splitting=False)  # 17 take a minute
    monkeypatch.setattr(transformers.AutoProcessor, "from_pretrained", in_one_piece)
    settings = {
        "model": "hf/HuggingFaceTB/SmolVLM-256M-Instruct",
        "agents": 1,
        "rounds": 1,
        "max_tokens": 4,
        "grammar_retry": False,
    }
    seeing, reading = small.run(vision=True, **settings), small.run(**settings)
    assert seeing.complete and reading.complete and seeing.tokens["prompt"] > reading.tokens["prompt"] + 64


def test_replicas_on_this_machine(lab, folder):
    result = lab.run(options={"replicas": 1}, model=folder, max_tokens=4, rounds=1, grammar_retry=False)
    assert (result.complete, result.calls["sent"]) == (True, 2)


@pytest.fixture
def cluster(monkeypatch):
    from ray.cluster_utils import Cluster

    monkeypatch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)  # it probes cloud addresses
    nodes = Cluster(initialize_head=True, enable_token_auth=False)
    try:
        nodes.add_node()
        assert nodes.address.startswith("127.0.0.1:")
        yield nodes
    finally:
        nodes.shutdown()


def test_a_cluster_of_two_nodes_loses_one_in_mid_run(lab, folder, cluster, monkeypatch, caplog):
    import ray

    lab.write_tasks(6)
    reply, [worker], places, served = Replicas.reply, cluster.worker_nodes, [], []

    def whereabouts(_replica):
        return ray.get_runtime_context().get_node_id(), os.getpid()

    async def stop_a_node(self, request, seed):
        answer = await reply(self, request, seed)
        served.append(request)
        if len(served) == 5:
            processes = dict(ray.get([actor.__ray_call__.remote(whereabouts) for actor in self.actors]))
            places.extend(processes)
            replica = psutil.Process(processes[worker.node_id])
            cluster.remove_node(worker, allow_graceful=False)
            with suppress(psutil.NoSuchProcess):  # on one machine it would outlive its node by a moment
                replica.kill()
        return answer

    monkeypatch.setattr(Replicas, "reply", stop_a_node)
    line = f"--model {folder} --direct --max-tokens 4 --no-grammar-retry --concurrency 4 --replicas 2 --json"
    done = lab.debate(line, "--ray", cluster.address)
    assert sorted(places) == sorted([cluster.head_node.node_id, worker.node_id])
    assert (done.status, done.json["calls"]["sent"], len(served)) == (0, 24, 24)
    assert done.json["calls"]["retried"] > 0 and "1 left" in caplog.text + done.err


def test_a_first_debate_is_shown_and_the_next_command_opens_the_report(small, folder, monkeypatch):
    small.write_tasks(2)
    line = f"--model {folder} --direct --max-tokens 4"
    done, opened = small.debate(line), []
    assert done.err.count("A first transcript") == 1 and "round 2, agent 2" in done.err
    assert "A first transcript" not in small.debate(line).err
    monkeypatch.setattr("webbrowser.open", opened.append)
    [next_command] = [line for line in done.out.splitlines() if line.startswith("Report:")]
    assert small.plots(next_command.partition(" -m plots ")[2]).status == 0
    assert opened == [(small.out / "report.html").as_uri()]


def test_a_checkpoint_in_shards_equals_one_in_a_file(tmp_path):
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    tokenizer, replies = transformers.AutoTokenizer.from_pretrained(NAME), []
    network = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=len(tokenizer), **sizes))
    for size in ("1GB", "1MB"):
        network.save_pretrained(tmp_path / size, max_shard_size=size)
        tokenizer.save_pretrained(tmp_path / size)
        model = LocalModel(Weights.find(str(tmp_path / size), "cpu", "float32"))
        replies += ask(model, Request(messages=[Message(role="user", text="Hi")], max_tokens=5))
        assert isinstance(model.loaded[1].network, Llama)
    assert replies[0].text == replies[1].text and not (tmp_path / "1MB/model.safetensors").exists()


@pytest.fixture(scope="module")
def gguf(tmp_path_factory):
    write(path := str(tmp_path_factory.mktemp("gguf") / "model.gguf"))
    return path


def test_a_real_llama_server(small, program, gguf, monkeypatch):
    path = program("llama-server")
    with llama_server(path, gguf, slots=2) as url:
        monkeypatch.setenv("LLAMACPP_BASE_URL", url)
        settings = {"model": "llamacpp/smollm2"}
        result = small.run(max_tokens=8, **settings)
        assert result.complete and result.tokens["completion"] <= 32 and not result.tokens_estimated
        schema = {"answer_format": "schema", "prompt_method": "answer-only", "save_prob": True, "temperature": 0}
        held = small.run(data=None, tasks=["6150a2bd"], max_tokens=60, agents=1, rounds=1, **schema, **settings)
        assert held.unreadable == 0 and "probability" in [each.source for each in held.calibration]
        small.data.write_text(json.dumps({"t0": SMALL | {"train": [{"input": [[1] * 60] * 60, "output": [[1]]}]}}))
        assert small.run(max_tokens=8, rounds=1, **settings).turns["overlong"] == 2


def test_a_real_llama_server_with_its_default_slots_answers_what_fits_alone(small, program, gguf, monkeypatch):
    window, log = 256, []
    with llama_server(program("llama-server"), gguf, None, "-c", window, on_line=log.append) as url:
        monkeypatch.setenv("LLAMACPP_BASE_URL", url)
        settings = {"model": "llamacpp/smollm2", "max_tokens": 4, "agents": 3, "rounds": 1}
        result = small.run(**settings)
        assert result.tokens["prompt"] > window and any("Context size has been exceeded" in line for line in log)
        assert result.complete and (result.turns["overlong"], result.calls["sent"]) == (0, 3)
        small.data.write_text(json.dumps({"t0": SMALL | {"train": [{"input": [[1] * 20] * 20, "output": [[1]]}]}}))
        too_long = small.run(**settings)
        assert (too_long.turns["overlong"], too_long.calls["retried"]) == (3, 0)


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_a_real_llama_server_speaks_each_api_and_takes_a_tool_step(small, program, gguf, monkeypatch, api):
    template = Path(__file__).with_name("tool_template.jinja")
    with llama_server(program("llama-server"), gguf, 1, "--jinja", "--chat-template-file", template) as url:
        monkeypatch.setenv("LLAMACPP_BASE_URL", url)
        result = small.run(model="llamacpp/smollm2", api=api, max_tokens=16, agents=1)
        assert result.complete and 0 < result.tokens["completion"] <= 32 and not result.tokens_estimated

        # So small a model seldom calls a function, so the step is given, and the server's count shows that it is read.
        def prompt_tokens(output):
            call = FunctionCall(id="c1", name="python", arguments='{"code": "1"}')
            step = [Message(role="assistant", text="", calls=(call,)), Message(role="tool", text=output, call_id="c1")]
            function = {"name": "python", "description": "Runs code.", "parameters": {"type": "object"}}
            request = Request(messages=(Message(role="user", text="Hi"), *step), functions=[function], max_tokens=16)
            server = Server(Endpoint("llamacpp", "smollm2", url, None, api), timeout=300)
            return asyncio.run(server.reply(request, 0)).usage.prompt

        assert prompt_tokens("one" + " one" * 20) - prompt_tokens("one") == 20


@pytest.fixture
def ollama(program, gguf, tmp_path, monkeypatch):
    """Serves the model as `tiny`, with a window of 512 tokens."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        host = f"127.0.0.1:{free.getsockname()[1]}"
    settings = {"HOME": str(tmp_path), "OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1"}
    quiet = {"env": os.environ | settings, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    (tmp_path / "Modelfile").write_text(f"FROM {gguf}\nPARAMETER num_ctx 512\nPARAMETER num_thread 1\n")
    with subprocess.Popen([program("ollama"), "serve"], **quiet) as server:
        try:
            for _ in range(100):
                if not subprocess.call([program("ollama"), "create", "tiny", "-f", tmp_path / "Modelfile"], **quiet):
                    break
                time.sleep(0.3)
            yield f"http://{host}/v1"
        finally:
            server.terminate()


def test_a_real_ollama_is_caught_dropping_context(ollama):
    def reply_to(words, cap):
        message = Message(role="user", text="Go on counting, without end: " + " ".join(map(str, range(words))))
        request = Request(messages=(message,), max_tokens=cap, temperature=0)
        return asyncio.run(Ollama(Endpoint("ollama", "tiny", ollama, None), timeout=300).reply(request, 0))

    assert reply_to(10, 8).usage.completion <= 8
    with pytest.raises(Overlong, match="shifted"):
        reply_to(150, 64)
    with pytest.raises(Overlong, match="truncated"):
        reply_to(400, 1)


def test_a_sweep_and_a_vote_take_the_tasks_in_one_pass(lab, folder, monkeypatch):
    asked = []

    async def reply(model, request, seed):
        asked.append(request.messages[0].text)
        text = f"<answer>{[list(map(int, str(seed)))]}</answer>"  # None agree, so no rule stops and wants more later.
        return debate.Reply(text=text, usage=debate.Usage(prompt=100 * len(request.messages), completion=5))

    def passes_over_the_tasks(line):
        asked.clear()
        assert lab.debate(f"{line} --model {folder} --direct --concurrency 1").status == 0
        first, *_, last = dict.fromkeys(asked)
        return [task for task, _ in itertools.groupby(each for each in asked if each in (first, last))].count(first)

    monkeypatch.setattr(LocalModel, "reply", reply)
    lab.write_tasks(6)
    assert passes_over_the_tasks("sweep --seed 1,2,3") == 1
    assert passes_over_the_tasks("--seed 4 --control voting") == 1
    assert passes_over_the_tasks("--seed 5 --control voting --max-cost 9000000tokens") == 2
