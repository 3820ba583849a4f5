"""Asks a running `oncall serve`, as you would call `ainvoke`. Needs langchain-core, ONCALL_URL and ONCALL_TOKEN."""

import json
import os
import urllib.request

from langchain_core.messages import HumanMessage, convert_to_messages, messages_to_dict


def ask(messages):
    request = urllib.request.Request(
        os.environ["ONCALL_URL"] + "/api/messages",
        data=json.dumps({"messages": messages_to_dict(messages)}).encode(),
        headers={"Authorization": "Bearer " + os.environ["ONCALL_TOKEN"], "Content-Type": "application/json"},
    )
    with urllib.request.urlopen(request) as response:
        return convert_to_messages(json.load(response)["messages"])


if __name__ == "__main__":
    print(ask([HumanMessage("Why is checkout slow?")])[-1].content)
