"""`council mcp`, through the SDK's own client."""

import asyncio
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
    arguments = ["-m", "council", "mcp", str(config), "--budget=.03", f"--plugin={plugin}"]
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
