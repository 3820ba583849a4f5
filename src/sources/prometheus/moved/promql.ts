import { escapeRegExp } from "../../../evidence/text.js";
import { unique } from "../../../util/collections.js";

/** Functions drop `__name__`, and then refuse two metrics with the same labels. The name is kept in this label. */
export const NAME = "oncall_metric";

/** The labels that tell whose series it is: of a scraped job, in span metrics, and in a service graph or cAdvisor. */
export const OWNER_LABELS = ["job", "service_name", "service", "server", "container"];

/** A query repeats its selector four times, and proxies cut a URL off at about 8 KB. */
const MAX_MATCHER_CHARS = 1_000;

/** A regular expression for just these texts. */
export const anyOf = (texts: readonly string[]) => unique(texts).map(escapeRegExp).join("|");

export const matching = (label: string, pattern: string) => `${label}=~${JSON.stringify(pattern)}`;

export const notMatching = (label: string, pattern: string) => `${label}!~${JSON.stringify(pattern)}`;

export const fitsUrl = (matchers: string) => encodeURIComponent(matchers).length <= MAX_MATCHER_CHARS;

export const keepingName = (selector: string) => `label_replace(${selector},"${NAME}","$1","__name__","(.+)")`;

export const TAG = "oncall_tag";

/** Several results in one reply, told apart by the label `TAG`. */
export const tagged = (queries: Record<string, string>) =>
  Object.entries(queries)
    .map(([tag, query]) => `label_replace(${query},"${TAG}",${JSON.stringify(tag.replaceAll("$", "$$$$"))},"","")`)
    .join(" or ");
