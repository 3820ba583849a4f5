import { z } from "zod";
import { secretSchema, valuesSchema } from "../models/secrets.js";
import { addressSchema } from "./fields.js";

const id = (shape: RegExp, expected: string) =>
  z.string(`must be ${expected}`).trim().regex(shape, `must be ${expected}`);

const slackSchema = z
  .strictObject({
    botToken: secretSchema,
    appToken: secretSchema.optional(),
    signingSecret: secretSchema.optional(),
    channel: id(/^[CG][A-Z0-9]{2,}$/, "a channel's id, such as C0123456789. Slack shows it in the channel's details"),
    approvers: z
      .array(id(/^[UW][A-Z0-9]{2,}$/, 'a member\'s id, such as U0123456789. Use "Copy member ID" in their profile'))
      .default([]),
    apiUrl: addressSchema.optional(),
  })
  .refine(
    ({ appToken, signingSecret }) => !(appToken && signingSecret),
    "must have only one of appToken (Socket Mode) and signingSecret (the Events API)",
  );

const feishuSchema = z.strictObject({
  appId: id(/^cli_[0-9a-fA-F]{16}$/, "cli_ and 16 hexadecimal digits, as on the app's Credentials page"),
  appSecret: secretSchema,
  /** With this key, events arrive over HTTP instead of the long connection. */
  encryptKey: secretSchema.optional(),
  channel: id(/^oc_\w+$/, "a group's chat id, which starts with oc_"),
  approvers: z.array(id(/^ou_\w+$/, "a user's open id, which starts with ou_")).default([]),
  domain: z
    .union([z.enum(["feishu", "lark"]), addressSchema], "must be feishu, lark, or an address that starts with https://")
    .default("feishu"),
});

const webhookSchema = z.strictObject({
  url: z.union([addressSchema, secretSchema], "must start with http:// or https://, or be { env: NAME } for a secret"),
  signingSecret: secretSchema.optional(),
  headers: valuesSchema.optional(),
});

/** Where reports go, and whom the bot listens to. */
export const chatSchema = z
  .strictObject({ slack: slackSchema, feishu: feishuSchema, webhook: webhookSchema })
  .partial();

export type ChatSettings = z.output<typeof chatSchema>;
export type SlackSettings = z.output<typeof slackSchema>;
export type FeishuSettings = z.output<typeof feishuSchema>;
export type OutgoingWebhookSettings = z.output<typeof webhookSchema>;
