import { Option } from "commander";

export const configOption = () =>
  new Option("--config <file>", "the config file (default: $ONCALL_CONFIG, then ./oncall.yaml)");

export const modelOption = () =>
  new Option("--model <provider:name>", "the model (default: $ONCALL_MODEL, then the config's)");
