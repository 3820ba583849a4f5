import { config } from "zod";

// Or zod would try `new Function` as it builds a schema, which the content security policy refuses and reports.
config({ jitless: true });
