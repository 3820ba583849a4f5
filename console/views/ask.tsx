import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { MAX_QUESTION_CHARS } from "../../src/diagnosis/question.js";
import { countOf } from "../../src/evidence/text.js";
import { MB, UPLOAD_LIMITS, whyTooMuch } from "../../src/service/uploads/limits.js";
import { goToRoute } from "../client/address.js";
import type { Api } from "../client/api.js";
import { droppedFiles } from "../client/files.js";
import { Composer } from "./composer.js";
import { Moment } from "./moment.js";
import { Icon, Problem } from "./parts.js";

const ENCODINGS = ["gbk", "big5", "shift_jis", "euc-kr", "windows-1251", "windows-1252", "utf-16le"];

const spellSize = (bytes: number) => (bytes < MB ? `${Math.ceil(bytes / 1_000)} kB` : `${(bytes / MB).toFixed(1)} MB`);
const keyOf = ({ name, size, lastModified }: File) => JSON.stringify([name, size, lastModified]);

/** Starts a diagnosis: of the service's sources, or of the files that were dropped, picked or pasted. */
export function Ask({ api }: { api: Api }) {
  const [files, setFiles] = useState<File[]>([]);
  const [options, setOptions] = useState({ timeZone: "", encoding: "", since: "", until: "" });
  const [problem, setProblem] = useState<string>();
  const [isSending, setSending] = useState(false);
  const picker = useRef<HTMLInputElement>(null);
  /** With the message's own id, it tells a second try from another upload. */
  const edits = useRef(0);

  function change(next: File[]): void {
    const excess = whyTooMuch(next);
    setProblem(excess);
    if (excess) return;
    edits.current += 1;
    setFiles(next);
  }
  const add = (more: File[]) => change([...new Map([...files, ...more].map((file) => [keyOf(file), file])).values()]);
  const isDragging = useFileEvents(add, setProblem);

  async function upload(question: string, id: string): Promise<{ threadId: string }> {
    const body = new FormData();
    for (const file of files) body.append("file", file);
    const fields = { ...options, question, id: `${id}-${edits.current}` };
    for (const [name, value] of Object.entries(fields)) if (value) body.set(name, value);
    setSending(true);
    return (await api.send("uploads", { method: "POST", body }).finally(() => setSending(false))).json();
  }
  async function send(question: string, id: string): Promise<void> {
    const started =
      files.length > 0 ? upload(question, id) : api.post<{ threadId: string }>("threads", { question, id });
    goToRoute({ threadId: (await started).threadId });
  }
  function choose(name: keyof typeof options, value: string): void {
    edits.current += 1;
    setOptions({ ...options, [name]: value });
  }
  const choice = (name: keyof typeof options, label: string, usual: string, others: string[]) => (
    <label>
      {label}
      <select value={options[name]} onChange={({ currentTarget }) => choose(name, currentTarget.value)}>
        <option value="">{usual}</option>
        {others.map((one) => (
          <option key={one}>{one}</option>
        ))}
      </select>
    </label>
  );

  const hasFiles = files.length > 0;
  return (
    <div class={`stack ask${isDragging ? " dragging" : ""}`}>
      <Composer
        label={hasFiles ? "Question (optional)" : "Ask what is wrong"}
        verb="Diagnose"
        isOptional={hasFiles}
        send={send}
      />
      <div class="muted facts">
        <button type="button" class="small" onClick={() => picker.current?.click()}>
          Add files
        </button>
        <span role="status">
          {isSending
            ? "Sending the files…"
            : hasFiles
              ? `Only ${files.length > 1 ? `these ${countOf(files.length, "file")}` : "this file"} will be read, and no live source.`
              : `Or drop or paste logs and bundles on this page, up to ${UPLOAD_LIMITS.sentMb} MB.`}
        </span>
        <input
          ref={picker}
          type="file"
          multiple
          hidden
          onChange={({ currentTarget }) => {
            add([...(currentTarget.files ?? [])]);
            currentTarget.value = "";
          }}
        />
      </div>
      <Problem text={problem} />
      {hasFiles && (
        <>
          <ul class="attached" aria-label="Files to diagnose">
            {files.map((file) => (
              <li key={keyOf(file)}>
                <span>{file.name}</span>
                <span class="muted">{spellSize(file.size)}</span>
                <button
                  type="button"
                  class="quiet square"
                  aria-label={`Remove ${file.name}`}
                  onClick={() => change(files.filter((other) => other !== file))}
                >
                  <Icon name="close" />
                </button>
              </li>
            ))}
          </ul>
          <details>
            <summary>Time of the incident, zone and encoding</summary>
            <div class="fields">
              <Moment label="Incident from" value={options.since} onChange={(value) => choose("since", value)} />
              <Moment label="Incident to" value={options.until} onChange={(value) => choose("until", value)} />
              {choice("timeZone", "Zone of times that name none", "UTC", Intl.supportedValuesOf("timeZone"))}
              {choice("encoding", "Encoding", "UTF-8", ENCODINGS)}
            </div>
          </details>
        </>
      )}
    </div>
  );
}

/** Takes what is dropped or pasted anywhere on the page, and says whether files are being dragged over it. */
function useFileEvents(add: (files: File[]) => void, fail: (problem: string) => void): boolean {
  const [isDragging, setDragging] = useState(false);
  const pastes = useRef(0);
  useLayoutEffect(() => {
    function drag(event: DragEvent): void {
      if (!event.dataTransfer?.types.includes("Files")) return;
      // Else the browser would leave the page for the file.
      event.preventDefault();
      setDragging(event.type === "dragover");
      if (event.type !== "drop") return;
      droppedFiles(event.dataTransfer).then(add, () => fail("The browser could not read what was dropped."));
    }
    function paste(event: ClipboardEvent): void {
      const files = [...(event.clipboardData?.files ?? [])];
      const text = event.clipboardData?.getData("text/plain") ?? "";
      const isTyping = event.target instanceof HTMLInputElement || event.target instanceof HTMLTextAreaElement;
      // Spreadsheets and editors put a picture of the text beside the text.
      const wanted = files.filter(({ type }) => !type.startsWith("image/"));
      // A longer text cannot be a question, so it is taken for a log wherever it is pasted.
      if (wanted.length === 0 && (isTyping ? text.length <= MAX_QUESTION_CHARS : !text.trim())) return;
      event.preventDefault();
      add(
        wanted.length > 0
          ? wanted
          : [new File([text], ++pastes.current > 1 ? `pasted-${pastes.current}.log` : "pasted.log")],
      );
    }
    const controller = new AbortController();
    const { signal } = controller;
    for (const type of ["dragover", "dragleave", "drop"] as const) addEventListener(type, drag, { signal });
    addEventListener("paste", paste, { signal });
    return () => controller.abort();
  });
  return isDragging;
}
