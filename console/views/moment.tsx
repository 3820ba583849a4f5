import { useLayoutEffect, useRef } from "preact/hooks";
import { offsetAt, spellZone, wallClock } from "../state/zone.js";

export const isTime = (moment: string | undefined) =>
  /^\d{4}-/.test(moment ?? "") && !Number.isNaN(Date.parse(moment ?? ""));
export const toMinute = (at: number) => `${new Date(at).toISOString().slice(0, 16)}Z`;

interface Props {
  label: string;
  value: string | undefined;
  onChange(value: string): void;
}

/** A field for a time. It is typed in the shown zone and kept in UTC, so that a link means the same to everyone. */
export function Moment({ label, value = "", onChange }: Props) {
  const at = isTime(value) ? Date.parse(value) : undefined;
  const shown = at === undefined ? "" : wallClock(at).slice(0, 16).replace(" ", "T");
  const input = useRef<HTMLInputElement>(null);
  // Set at each render, the value would undo a time that is half typed whenever the list is renewed.
  useLayoutEffect(() => {
    if (input.current && input.current.value !== shown) input.current.value = shown;
  }, [shown]);
  function read({ value: typed, validity }: HTMLInputElement): void {
    const wall = Date.parse(`${typed}Z`);
    if (!validity.valid) return;
    onChange(typed ? toMinute(wall - offsetAt(wall - offsetAt(wall))) : "");
  }
  return (
    <label>
      {label} ({spellZone(at ?? Date.now())})
      <input
        type="datetime-local"
        min="1970-01-02T00:00"
        max="9999-01-01T00:00"
        ref={input}
        onChange={({ currentTarget }) => read(currentTarget)}
      />
    </label>
  );
}
