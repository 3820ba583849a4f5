import { normalizeEncoding } from "@exodus/bytes/encoding-lite.js";
import { z } from "zod";
import { isTimeZone } from "../../evidence/zones.js";

/** The Encoding Standard maps the labels that it refuses to "replacement". */
const isEncoding = (label: string) => (normalizeEncoding(label) ?? "replacement") !== "replacement";

/** What a file does not say of itself. */
export const textOptionsSchema = z.strictObject({
  /** The zone of times that name none. */
  timeZone: z
    .string()
    .refine(isTimeZone, "must be a zone such as Asia/Shanghai or UTC, or an offset such as +08:00")
    .optional(),
  /** The encoding of files that have no byte-order mark. */
  encoding: z
    .string()
    .refine(isEncoding, "must be an encoding such as gbk, shift_jis, windows-1252 or utf-16le")
    .optional(),
});

export type TextOptions = z.output<typeof textOptionsSchema>;

const withOptions = textOptionsSchema.extend({ path: z.string().min(1) });
const inline = textOptionsSchema
  .extend({ name: z.string(), text: z.union([z.string(), z.instanceof(Uint8Array<ArrayBufferLike>)]) })
  .strip();

/** A file, folder or bundle. */
export type GivenPath = string | z.output<typeof withOptions>;
/** Text to serve as if it were a file, such as standard input. `encoding` applies when it is given as bytes. */
export type GivenText = z.output<typeof inline>;

/** A union's error would not say which key is wrong, so the value's shape chooses the schema. */
const oneOf = <Value>(choose: (value: unknown) => z.ZodType<Value>) =>
  z.custom<Value>().superRefine((value, context) => {
    for (const issue of choose(value).safeParse(value).error?.issues ?? []) context.addIssue({ ...issue });
  });

const pathSchemaOf = (value: unknown) => (typeof value === "object" ? withOptions : z.string().min(1));

export const givenPathSchema = oneOf<GivenPath>(pathSchemaOf);
export const givenSchema = oneOf<GivenPath | GivenText>((value) =>
  "text" in Object(value) ? inline : pathSchemaOf(value),
);

export const isInline = (given: GivenPath | GivenText): given is GivenText =>
  typeof given !== "string" && "text" in given;

export const withItsOptions = (given: GivenPath) => (typeof given === "string" ? { path: given } : given);
