import { createSupervisor } from "@langchain/langgraph-supervisor";
import { useStream } from "@langchain/react";
import { createDeepAgent } from "deepagents";
import { FakeToolCallingModel } from "langchain";
import { createAgent, governanceMiddleware } from "oncall-harness";
import { z } from "zod";

const model = new FakeToolCallingModel();
const agent = createAgent({ model, name: "fixer", stateSchema: z.object({ team: z.string() }) });

createSupervisor({ agents: [agent.graph], llm: model });
createDeepAgent({ model, middleware: [governanceMiddleware()] });

const { values } = useStream<typeof agent>({ assistantId: "agent" });
values.team satisfies string;
// @ts-expect-error The field has its own type, and not `any`.
values.team satisfies number;
