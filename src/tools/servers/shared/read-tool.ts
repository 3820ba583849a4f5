import type { z } from "zod";
import type { Arguments } from "../../meta.js";
import type { ServerTool } from "../define.js";

/** A tool that only reads. Small models write `null` or "" for what they leave out, so those count as absent. */
export function readTool<Shape extends z.ZodRawShape>(tool: Omit<ServerTool<Shape>, "readOnly">): ServerTool<Shape> {
  const prepareArguments = (args: Arguments) => {
    const given = Object.fromEntries(Object.entries(args).filter(([, value]) => value !== null && value !== ""));
    return tool.meta?.prepareArguments?.(given) ?? given;
  };
  return { ...tool, readOnly: true, meta: { ...tool.meta, prepareArguments } };
}
