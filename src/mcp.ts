export type { McpServerConfig } from "./tools/mcp/config.js";
export { type ConnectOptions, connectMcp, type McpConnection } from "./tools/mcp/connect.js";
