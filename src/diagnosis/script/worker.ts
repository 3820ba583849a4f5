import { parentPort } from "node:worker_threads";
import { newQuickJSWASMModuleFromVariant, newVariant, type QuickJSSyncVariant } from "quickjs-emscripten-core";
import { PRELUDE } from "./prelude.js";

/** The worker first says that it is ready, and then answers each message of JSON with one of these. */
export type Reply = { state: string } | { error: string };

const PAGES_PER_MB = 16;
const MAX_MEMORY_MB = 128;
const MAX_STACK_BYTES = 256 * 2 ** 10;

// QuickJS's own memory limit misses typed arrays, so the limit is that of its whole memory.
const wasmMemory = new WebAssembly.Memory({ initial: 16 * PAGES_PER_MB, maximum: MAX_MEMORY_MB * PAGES_PER_MB });
const { default: variant } = await import("@jitl/quickjs-wasmfile-release-sync");
const quickjs = await newQuickJSWASMModuleFromVariant(
  newVariant(variant as unknown as QuickJSSyncVariant, { wasmMemory }),
);
const runtime = quickjs.newRuntime({ maxStackSizeBytes: MAX_STACK_BYTES });
const context = runtime.newContext();
const step = context.unwrapResult(context.evalCode(PRELUDE));

function answer(message: string): Reply {
  try {
    context
      .newString(message)
      .consume((json) => context.callFunction(step, context.undefined, json).unwrap().dispose());
    runtime.executePendingJobs().unwrap();
    const state = context.callFunction(step, context.undefined).unwrap();
    return { state: state.consume((json) => context.getString(json)) };
  } catch (error) {
    const isFull = wasmMemory.buffer.byteLength > 0.8 * MAX_MEMORY_MB * 2 ** 20;
    return { error: isFull ? "out of memory" : String(error) };
  }
}

parentPort?.on("message", (message: string) => parentPort?.postMessage(answer(message)));
parentPort?.postMessage("ready");
