// biome-ignore lint/suspicious/noTsIgnore: whether the next line is an error depends on what the user has installed
/** @ts-ignore Where LangChain is not installed, these names are `any`. */
import type * as LangChain from "langchain";
import type { AgentTypes, ResponseOf } from "./types.js";

type Config = LangChain.AgentTypeConfig;
type Defaults = LangChain.DefaultAgentTypeConfig;
type Fitting<Given, Wanted, Otherwise> = [Given] extends [Wanted] ? Given : Otherwise;
type Field<Given, Key extends keyof Config> = Fitting<Given, Config[Key], Defaults[Key]>;
type MiddlewareOf<Types extends AgentTypes> = Field<Types["Middleware"], "Middleware">;

/**
 * LangChain's own type for an agent with these parameters, where LangChain is installed. With it our agent can be
 * assigned to `ReactAgent`, and `InferAgentState` and `useStream` can read it.
 */
export type AsReactAgent<Types extends AgentTypes> = unknown extends Config
  ? unknown
  : LangChain.ReactAgent<
      LangChain.AgentTypeConfig<
        Types["Format"] extends undefined
          ? LangChain.ResponseFormatUndefined
          : Field<ResponseOf<Types["Format"]>, "Response">,
        Field<Types["State"], "State">,
        Field<Types["Context"], "Context">,
        MiddlewareOf<Types>,
        LangChain.CombineTools<Field<Types["Tools"], "Tools">, MiddlewareOf<Types>>,
        LangChain.CombineStreamTransformers<Field<Types["Transformers"], "StreamTransformers">, MiddlewareOf<Types>>
      >
    >;
