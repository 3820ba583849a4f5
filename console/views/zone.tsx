import { OWN_ZONE, toggleZone } from "../client/zone.js";
import { shownZone, spellZone } from "../state/zone.js";

/** A reader who lives in UTC has nothing to choose. */
export function ZoneSwitch() {
  if (OWN_ZONE === "UTC") return null;
  const title = `Show times in ${shownZone() === "UTC" ? OWN_ZONE : "UTC"}`;
  return (
    <button type="button" class="quiet zone" title={title} onClick={toggleZone}>
      <span class="hidden">Times are in </span>
      {spellZone(Date.now())} <span aria-hidden="true">⇄</span>
    </button>
  );
}
