import { loadSettings, type Settings } from "../settings/load.js";

/** The config that `--config` names, with `--model` laid over it. */
export function settingsOf({ config, model }: { config?: string; model?: string }): Settings {
  const settings = loadSettings({ file: config });
  return { ...settings, model: model ?? settings.model };
}
