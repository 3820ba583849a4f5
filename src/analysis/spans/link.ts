import { groupBy, sumBy } from "../../util/collections.js";
import type { Edge } from "../readers/index.js";
import type { Span } from "../readers/traces/span.js";

/** A span in its trace. */
export interface LinkedSpan extends Span {
  parent: LinkedSpan | undefined;
  /** In order of their start. */
  children: LinkedSpan[];
  /** Time that no child accounts for. For a call that was answered, it is the time spent on the network. */
  ownMillis: number;
  /** The service that it calls, if it is the caller's side of a call. That service may have left no span. */
  callee: string | undefined;
}

/** Some libraries name a span by its URL, which would make each request an operation of its own. */
export const ID_IN_PATH = /\/(?:\d+|[\da-f-]{16,})(?=[/?]|$)/gi;

/** Joins the spans of all sources into traces, each span once, in order of their start. */
export function linkSpans(all: readonly Span[]): LinkedSpan[] {
  const spans = [...groupBy(all, ({ traceId }) => traceId).values()].flatMap(linkTrace);
  spans.sort((a, b) => (a.start || 0) - (b.start || 0));
  for (const span of spans) span.parent?.children.push(span);
  for (const span of spans) {
    span.ownMillis = Math.max(span.millis - coveredMillis(span), 0);
    span.callee = answerTo(span)?.service;
  }
  for (const { children } of spans) discountWaiting(children);
  nameSilentCallees(spans);
  return spans;
}

export function edgesOf(spans: readonly LinkedSpan[]): Edge[] {
  const callees = new Map<string, Set<string>>();
  const add = (caller: string, callee: string) => callees.set(caller, (callees.get(caller) ?? new Set()).add(callee));
  for (const { parent, service, callee } of spans) {
    if (parent && parent.service !== service) add(parent.service, service);
    if (callee) add(service, callee);
  }
  return [...callees].flatMap(([caller, all]) => [...all].map((callee) => ({ caller, callee })));
}

/** By pod, the service that it runs. A pod with a traced sidecar runs two, and is left out. */
export function servicesOfPods(spans: readonly LinkedSpan[]): [pod: string, service: string][] {
  return [...groupBy(spans, ({ pod }) => pod)].flatMap(([pod, [first, ...others]]) =>
    pod && first && others.every(({ service }) => service === first.service) ? [[pod, first.service]] : [],
  );
}

/** The service whose time or failure a span's own is: a call with no span beneath it stands for its callee. */
export const ownerOf = ({ service, callee, children }: LinkedSpan): string =>
  children.length === 0 && callee ? callee : service;

/** The callee's span of a call. Where spans have no kind, a call is an inner span with one child in another service. */
export function answerTo({ kind, service, parent, children }: LinkedSpan): LinkedSpan | undefined {
  const [child] = children;
  const isCall = kind ? kind === "client" : parent?.service === service;
  return isCall && children.length === 1 && child?.service !== service && child?.kind !== "consumer"
    ? child
    : undefined;
}

function linkTrace(trace: readonly Span[]): LinkedSpan[] {
  const byId = new Map<string, LinkedSpan>();
  // In Zipkin both halves of a call may have one id. The server's half then names that id as its parent.
  const keyOf = ({ id, parentId }: Span) => (id === parentId ? `${id} shared` : id);
  for (const span of trace) {
    byId.set(keyOf(span), {
      parent: undefined,
      children: [],
      ownMillis: 0,
      callee: undefined,
      ...span,
      operation: span.operation.replace(ID_IN_PATH, "/{id}"),
    });
  }
  const hasShared = trace.some(({ id, parentId }) => id === parentId);
  for (const span of byId.values()) {
    const { id, parentId = "" } = span;
    span.parent = (hasShared && id !== parentId && byId.get(`${parentId} shared`)) || byId.get(parentId);
  }
  return [...byId.values()];
}

/** The time in which a child ran. Children may overlap, outlive their parent, or go by another machine's clock. */
function coveredMillis({ start, millis, service, children }: LinkedSpan): number {
  if (children.length === 0) return 0;
  if (Number.isNaN(start)) return sumBy(children, (child) => child.millis);
  const stretches = children.map((child) => {
    const offset = child.start - start || 0;
    const isAwaited = child.service !== service && child.kind !== "consumer";
    const from = isAwaited ? Math.max(Math.min(offset, millis - child.millis), 0) : offset;
    return { from, to: Math.min(from + child.millis, millis) };
  });
  let [covered, reached] = [0, 0];
  for (const { from, to } of stretches.sort((a, b) => a.from - b.from)) {
    covered += Math.max(to - Math.max(from, reached), 0);
    reached = Math.max(reached, to);
  }
  return covered;
}

/** Asynchronous frameworks record a handler beside the call that it waits for, and not above it. */
function discountWaiting(siblings: readonly LinkedSpan[]): void {
  for (const [index, span] of siblings.entries()) {
    const next = siblings[index + 1];
    if (!next?.callee || span.kind === "client" || span.children.length > 0) continue;
    const overlap = Math.min(span.start + span.millis - next.start, next.millis);
    if (overlap > 0) span.ownMillis -= overlap;
  }
}

/** A call with no child span gets the callee of all similar calls, if they agree, or else the peer that it names. */
function nameSilentCallees(spans: readonly LinkedSpan[]): void {
  const calls = spans.filter(({ kind, callee }) => callee || kind === "client");
  for (const alike of groupBy(calls, (call) => `${call.service}\n${call.operation}\n${call.peer}`).values()) {
    const [usual, other] = new Set(alike.flatMap(({ callee }) => callee ?? []));
    for (const call of alike) if (call.children.length === 0) call.callee = other ? call.peer : (usual ?? call.peer);
  }
}

export const isFirstToFail = ({ error, children }: LinkedSpan): boolean =>
  error !== undefined && children.every((child) => child.error === undefined);
