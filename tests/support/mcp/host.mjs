// A program that uses a server and never closes it. Its arguments: the server's config, and how to behave.
import { connectMcp } from "oncall-harness/mcp";

const [config, behaviour] = process.argv.slice(2);
if (behaviour === "handles-sigint") process.once("SIGINT", () => console.log("wrapping up"));
await connectMcp({ s: JSON.parse(config) });
process.stdin.on("data", () => process.exit(0));
