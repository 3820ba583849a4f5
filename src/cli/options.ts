import { Option } from "commander";

export const configOption = () =>
  new Option("--config <file>", "the config file (default: $ONCALL_CONFIG, then ./oncall.yaml)");

export const modelOption = () =>
  new Option("--model <provider:name>", "the model (default: $ONCALL_MODEL, then the config's)");

export const fromOption = (what: string) =>
  new Option("--from <path>", `${what}; may be repeated`).argParser((path, earlier: string[] = []) => [
    ...earlier,
    path,
  ]);
