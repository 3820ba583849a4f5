import { ToolMessage } from "@langchain/core/messages";
import { taskOfCall } from "../../journal/progress.js";
import type { Host } from "../host.js";
import type { Run } from "../run.js";
import { questionOf } from "./approval-shape.js";
import { resolveConfig } from "./config.js";
import { resultIn } from "./handoff.js";
import { readInput } from "./input.js";
import { runAgent } from "./invocation.js";
import {
  commandWith,
  GraphInterrupt,
  isBubbleUp,
  isCommand,
  isGraphInterrupt,
  isParentCommand,
  PARENT,
  toolNodeInput,
  updateOf,
} from "./langgraph.js";
import { besideNodes, type Graph, graphOf, runNode } from "./node.js";
import { runNodeHook } from "./node-hooks.js";
import { messagesToMerge, patchOf } from "./patch.js";
import { assertResumable } from "./placement.js";
import { StateFields } from "./state.js";
import { streamClosedCalls, streamValues } from "./stream.js";
import { traceRun } from "./trace.js";
import { runModelNode, throughModelHooks } from "./wrap-model.js";
import { throughToolHooks } from "./wrap-tool.js";

/** Hosts a run that has no middleware and no state fields, under the config of whatever calls it. */
export function plainHosting(configs: (object | undefined)[], includeAgentName?: Graph["includeAgentName"]) {
  const config = resolveConfig(...configs);
  const state = new StateFields(undefined, []);
  return { config, createHost: (run: Run) => hostOf(graphOf(run, config, { state, includeAgentName })) };
}

/** Gives a run the surroundings that LangGraph gives LangChain's agent. */
export function hostOf(graph: Graph): Host {
  const { run } = graph;
  return {
    trace: (input, work) => traceRun(graph, input, work),
    nest: (...configs) => plainHosting(configs, graph.includeAgentName),
    runDelegate(setup, input, config) {
      const state = new StateFields(undefined, setup.middleware);
      const agent = { setup, state, parent: run, includeAgentName: graph.includeAgentName };
      return runAgent(
        agent,
        input,
        resolveConfig({ runName: setup.name }, config, { metadata: { lc_agent_name: setup.name } }),
        hostOf,
      );
    },
    stream: (messages) => (messages ? streamClosedCalls(graph, messages) : streamValues(graph)),
    readInput: (input) => readInput(graph, input),
    runHook: (hook) => runNodeHook(graph, hook),
    runModelTurn: (turn) => runModelNode(graph, turn),
    throughModelHooks: (tools, config, send) => throughModelHooks(graph, tools, config, send),
    runEarly: (position, work) => besideNodes(graph, { name: "tools", position }, work),
    throughToolHooks: (request, config, next) => throughToolHooks(run.setup.hooks.wrapToolCall, request, config, next),
    interruptFor: (approval) =>
      new GraphInterrupt([{ id: approval.id, value: questionOf(approval.call, approval.reason) }]),
    controlFlowOf: (error) => (isGraphInterrupt(error) ? "interrupt" : isBubbleUp(error) ? "other" : undefined),

    runToolCall(call, body) {
      const { id, position } = call;
      const node = { name: "tools", task: taskOfCall(id), position, callId: id, input: toolNodeInput(call) };
      return runNode(graph, node, body);
    },

    invokeTool: (tool, { name, args, id }, config) =>
      Promise.resolve(tool.invoke({ name, args, id, type: "tool_call" }, config)).then(
        (output) => {
          if (ToolMessage.isInstance(output) || isCommand(output)) return output;
          const content = typeof output === "string" ? output : (JSON.stringify(output) ?? "");
          return new ToolMessage({ name, tool_call_id: id, content });
        },
        (error) => {
          // An agent inside the tool has handed over to this one.
          if (isParentCommand(error) && error.command.graph === config.configurable.checkpoint_ns)
            return commandWith(error.command, { graph: undefined });
          assertResumable(error, config);
          throw error;
        },
      ),

    readOutput(output, callId) {
      if (!isCommand(output)) return { update: {}, patch: { messages: messagesToMerge(run, [output]) } };
      const isHandoff = output.graph === PARENT;
      if (isHandoff) {
        graph.handoff ??= output;
        run.handOver();
      }
      const update = isHandoff ? resultIn(output, callId) : updateOf(output, ["model_request", "__end__"]);
      return patchOf(graph, update).then((patch) => ({ update, patch }));
    },
  };
}
