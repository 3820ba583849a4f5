import { formatValue, type Unit } from "../../src/analysis/series/measures.js";
import type { ThreadItem } from "../../src/service/api/schemas.js";
import { spellZone, wallClock } from "./zone.js";

const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });

/** 12.3K for 12,345, and 1.2e-7 for what would round to zero. A billion is G, as B would read as bytes. */
export const spellNumber = (value: number): string =>
  value !== 0 && Math.abs(value) < 0.0001 ? value.toExponential(1) : compact.format(value).replace("B", "G");

/** A value of a series, in the words that the report has for it. */
export function spellValue(value: number, { unit, isRate }: { unit: Unit | undefined; isRate?: boolean }): string {
  if (value === 0) return "0";
  const size = unit ? formatValue(Math.abs(value), unit) : spellNumber(Math.abs(value));
  return `${value < 0 ? "-" : ""}${size}${isRate ? "/s" : ""}`;
}

export const spellMillis = (millis: number): string => formatValue(millis, "ms");

export function spellDuration(ms: number): string {
  if (ms < 1_000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${Number((ms / 1_000).toFixed(ms < 10_000 ? 1 : 0))} s`;
  if (ms < 3_600_000) return `${Math.floor(ms / 60_000)} min`;
  return ms < 172_800_000 ? `${Math.floor(ms / 3_600_000)} h` : `${Math.floor(ms / 86_400_000)} days`;
}

export function spellAge(at: number, now: number): string {
  if (at - now > 60_000) return `in ${spellDuration(at - now)}`;
  return now - at < 60_000 ? "just now" : `${spellDuration(now - at)} ago`;
}

export const spellCost = (usd: number): string => `$${usd.toFixed(usd < 1 ? 4 : 2)}`;

export function spellSpend({ totalTokens, estimated, costUsd }: ThreadItem["usage"]): string {
  if (totalTokens === 0) return "no tokens";
  return `${estimated ? "~" : ""}${spellNumber(totalTokens)} tokens${costUsd ? ` · ${spellCost(costUsd)}` : ""}`;
}

/** In the zone that the reader chose. Call it while rendering: a text that is kept would miss a change of zone. */
export const spellTime = (at: number): string => `${wallClock(at).slice(0, 19)} ${spellZone(at)}`;

/** A time on an axis that covers `spanMs`, as exactly as that needs. */
export function spellTick(at: number, spanMs: number): string {
  const time = wallClock(at);
  if (spanMs >= 86_400_000) return time.slice(5, 16);
  return time.slice(11, spanMs < 10_000 ? 23 : spanMs < 3_600_000 ? 19 : 16);
}

export const capitalize = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

/** `key=value` pairs, for a glance. An approval shows the JSON. */
export const spellArguments = (args: Record<string, unknown>): string =>
  Object.entries(args)
    .map(([key, value]) => `${key}=${typeof value === "string" ? value : JSON.stringify(value)}`)
    .join(", ");

/** Indented JSON in which nothing hides: what a screen would drop, reorder or show as a space is spelt out. */
export const spellExactly = (args: unknown): string =>
  JSON.stringify(args, null, 2).replace(/(?![\n ])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}]/gu, (hidden) =>
    hidden.replace(/[\s\S]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`),
  );
