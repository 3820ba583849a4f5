/** Programs tell these errors apart with `instanceof`, so where LangChain is installed they are of its own classes. */
async function adopt(error: Error, name: "StructuredOutputParsingError" | "MultipleStructuredOutputsError") {
  const langchain = await import("langchain").catch(() => undefined);
  if (langchain) Object.setPrototypeOf(error, langchain[name].prototype);
  return Object.assign(error, { name });
}

export function parsingError(toolName: string, errors: string[], aiMessage?: object): Promise<Error> {
  const message = `Failed to parse structured output for tool '${toolName}':${errors.map((error) => `\n  - ${error}`).join("")}.`;
  return adopt(Object.assign(new Error(message), { toolName, errors, aiMessage }), "StructuredOutputParsingError");
}

export function multipleOutputsError(toolNames: string[]): Promise<Error> {
  const message = `The model has called multiple tools: ${toolNames.join(", ")} to return a structured output. This is not supported. Please provide a single structured output.`;
  return adopt(Object.assign(new Error(message), { toolNames }), "MultipleStructuredOutputsError");
}
