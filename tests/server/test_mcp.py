"""`council mcp`, through the SDK's own client."""

import asyncio
import json
import os
import subprocess
import sys

from mcp import Client, StdioServerParameters

from council import Council, read_traces
from tests.provider import honest, numbered

NOISY = """
from council import make_aggregator
class Noisy(type(make_aggregator("auto"))):
    def posteriors(self, traces):
        print("no end of line, so it would spoil the next message", end="", flush=True)
        return super().posteriors(traces)
"""


def test_the_tools(provider, write, tmp_path, no_plugins):
    seats = [provider.seat(name, honest, price={"input": 100, "output": 0}) for name in "ab"]
    config = write(
        "c.yaml", {"seats": seats, "protocol": {"rounds": 1}, "candidates": ["yes", "no"], "aggregator": "Noisy"}
    )
    plugin = write("noisy.py", NOISY)
    Council.from_yaml(config, plugin=plugin).calibrate(numbered(16, 100))
    # A call costs a cent. The fourth must be let in even if the third has ended, and then the cap is reached.
    arguments = ["-m", "council", "mcp", str(config), "--budget=.035", f"--plugin={plugin}"]
    command = StdioServerParameters(command=sys.executable, args=arguments)

    async def session():
        async with Client(command) as client:
            assert [tool.name for tool in (await client.list_tools()).tools] == ["deliberate", "feedback", "status"]
            verdict = (await client.call_tool("deliberate", {"question": "Question number 1?"})).structured_content
            assert (verdict["answer"], verdict["calibrated"]) == ("yes", True)
            learned = await client.call_tool("feedback", {"id": verdict["id"], "gold": "yes"})
            assert learned.structured_content == {"alarms": []}
            assert (await client.call_tool("status", {})).structured_content["feedback"] == 1
            asked = {"question": "Question number 2?", "candidates": ["no", "yes"], "context": '["JSON", "as text"]'}
            assert (await client.call_tool("deliberate", asked)).structured_content["answer"] == "no"
            refusals = [("feedback", {"id": "x", "gold": "no"}, "no verdict"), ("deliberate", asked, "spending cap")]
            for name, arguments, cause in refusals:
                result = await client.call_tool(name, arguments)
                assert (result.is_error, cause in result.content[0].text) == (True, True)

    asyncio.run(session())
    logged = read_traces(tmp_path / "c.served.jsonl")
    assert [(trace.gold, trace.context) for trace in logged] == [("yes", None), (None, '["JSON", "as text"]')]


def test_an_installed_plugin_that_prints_leaves_only_messages_on_stdout(write, tmp_path):
    """It prints as it is imported, and while a tool runs. Neither is flushed."""
    write("noisy.py", f'{NOISY}\nprint("loading")\nimport council\ncouncil.Council.status = lambda _: print("working")')
    (tmp_path / "noisy-1.dist-info").mkdir()
    write("noisy-1.dist-info/METADATA", "Name: noisy\nVersion: 1\n")
    write("noisy-1.dist-info/entry_points.txt", "[council.aggregators]\nnoisy = noisy:Noisy\n")
    write("c.yaml", {"seats": ["openai/unused"], "aggregator": "noisy"})
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    requests = [("initialize", hello), ("tools/call", {"name": "status", "arguments": {}})]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    buffered = os.environ | {"PYTHONUNBUFFERED": ""}
    command = [sys.executable, "-m", "council", "mcp", "c.yaml"]
    with subprocess.Popen(command, cwd=tmp_path, env=buffered, text=True, **pipes) as server:
        for number, (method, params) in enumerate(requests):
            message = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
            print(json.dumps(message), file=server.stdin, flush=True)
            assert json.loads(server.stdout.readline())["id"] == number
        out, err = server.communicate(timeout=60)
    assert (out, "loading" in err, "working" in err) == ("", True, True)
