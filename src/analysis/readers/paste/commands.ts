/** What a command line says of its output. */
export interface Command {
  /** The output is a log. With no `name`, the command does not tell whose. */
  isLog?: boolean;
  /** The log is of a container's last run. */
  isPrevious?: boolean;
  /** The pod, container, unit or object that it asks about. */
  name?: string | undefined;
  /** The kind of a Kubernetes object, in lower case and singular. */
  kind?: string | undefined;
  namespace?: string | undefined;
  /** The file that it prints. */
  path?: string | undefined;
}

const MAX_COMMAND_CHARS = 600;
const WRAPPERS = /^(?:(?:sudo(?: -[a-zA-Z])?|watch(?: -n ?\d+)?|time|microk8s|minikube|k3s|[A-Z_]+=\S+)[ .] *)*/;
const KUBECTL = /^(?:kubectl|kubecolor|k|kc|oc)$/;
const DOCKER = /^(?:docker|podman|nerdctl|crictl|docker-compose)$/;
/** Commands that are told from prose and from a log's lines even with no prompt before them. */
const WELL_KNOWN =
  /^(?:(?:kubectl|kubecolor|k|kc|oc)(?:\.exe)? +(?:--? *|-\S+ +(?:[^\s-]\S* +)?){0,4}(?:get|describe|logs?|events|top|apply|create|delete|exec|rollout|version|cluster-info)\b|(?:docker|podman|nerdctl|crictl)(?:[ -]compose| container| service)? +(?:ps|ls|logs)\b|systemctl +(?:status|restart|start|list-units|--\w+)\b|journalctl(?: +-|$)|df(?: +-|$)|dmesg(?: +[-|]|$)|flux +get |helm +(?:list|ls)\b|(?:tail|cat) +(?:-\S+ +(?:\d+ +)?){0,3}\S*(?:\/\S+|\.log)$)/i;
/** Prompts of a form that no output has: `ops@box:~$`, `[ops@box ~]#`, `PS C:\>`, `bash-5.2#`, `$`, `❯` and Oh My Zsh's. */
const PROMPT =
  /^(?:\([^()]{1,60}\) *)?(?:\[?[\w.-]{1,40}@[a-z][\w.-]{0,80}(?:[: \]][^$#%>]{0,160})?[$#%>]|(?:PS [A-Z/~]|[A-Z]:\\)[^>]{0,160}>|\w{0,4}sh-[\d.]+[$#]|[~/]\S{0,160} ?[$#]|[└╰─━ ]{0,6}[$❯λ➤]|➜ +\S+(?: +git:\(\S+\))?(?: +✗)?)(?: +|$)/;
/** People shape their prompts freely, so before a well-known command, anything that ends as prompts do will pass. */
const PROMPT_END = /[$#%>❯»›→✗λ➤] */g;
/** "Output of `kubectl get pods`:" */
const QUOTED = /(?:`|\*\*|<code>|<summary>)(?:\$ )?([^`*<]{2,300})/g;
const FLAG_WITH_VALUE =
  /^(?:-[nclou]|--(?:namespace|container|selector|output|context|kubeconfig|tail|since(?:-time)?|until|unit|lines|sort-by|field-selector))$/;
/** What follows a command in a sentence, as in "kubectl logs gives". */
const NO_NAME = /^(?:shows?|gives?|says?|returns?|outputs?|prints?|of|for|from|is|and|on|the|pods?)$/;
const SHORT_KINDS = new Map(
  Object.entries({
    ...{ po: "pod", no: "node", ns: "namespace", svc: "service", ing: "ingress", cj: "cronjob", rs: "replicaset" },
    ...{ deploy: "deployment", sts: "statefulset", ds: "daemonset", hpa: "horizontalpodautoscaler" },
    ...{ pvc: "persistentvolumeclaim", pv: "persistentvolume", cert: "certificate", hr: "helmrelease" },
  }),
);

/** The command on a line of a paste, after a prompt, alone, or quoted in a sentence. A prompt alone gives an empty one. */
export function findCommand(line: string): { text: string; isWellKnown: boolean } | undefined {
  if (line.length > MAX_COMMAND_CHARS || /^\s*(?:\{|\[?\d{4}[-/]\d\d)/.test(line)) return undefined;
  const said = line.trim();
  const prompt = PROMPT.exec(said)?.[0];
  const typed = prompt === undefined ? undefined : said.slice(prompt.length);
  const afterSigns = Array.from(said.slice(0, 200).matchAll(PROMPT_END), (sign) =>
    said.slice(sign.index + sign[0].length),
  );
  const quoted = /(?:[:`*>)]|output)$/.test(said) ? Array.from(said.matchAll(QUOTED), ([, text = ""]) => text) : [];
  const known = [typed ?? said, ...quoted, ...afterSigns].find((text) => WELL_KNOWN.test(text.replace(WRAPPERS, "")));
  const text = known ?? typed;
  return text === undefined ? undefined : { text, isWellKnown: known !== undefined };
}

export function parseCommand(text: string): Command {
  const [own = ""] = text.replace(WRAPPERS, "").split(/ (?:[|;]|&&|\d?>)|[|;]/);
  const [first = "", ...words] = own.replace(/["'`]|:$/g, "").split(/\s+/);
  const program = first.toLowerCase().replace(/\.exe$/, "");
  const operands = words.filter((word, at) => /^[^-]/.test(word) && !FLAG_WITH_VALUE.test(words[at - 1] ?? ""));
  const option = (flag: RegExp) => flag.exec(` ${words.join(" ")}`)?.[1];

  if (KUBECTL.test(program)) {
    const [verb = "", target = "", next] = operands;
    const namespace = option(/ (?:-n[ =]?|--namespace[ =])([a-z\d-]+)/);
    if (/^logs?$/.test(verb)) {
      const name = asName(target.split("/").at(-1)) ?? option(/ (?:-l|--selector)[ =]?[\w./-]+=([\w-]+)/);
      return { isLog: true, name, isPrevious: words.some((word) => /^(?:-p|--previous)/.test(word)) };
    }
    if (verb !== "get" && verb !== "describe") return {};
    const [kind = "", name = next] = target.split("/");
    return { kind: asKind(kind), name: asName(name), namespace };
  }
  if (program === "flux") return { kind: asKind(operands[1]?.replace(/^(?:all|sources?)$/, "") ?? "") };
  if (DOCKER.test(program) && operands.includes("logs")) {
    const [name, ...others] = operands.slice(operands.indexOf("logs") + 1);
    return { isLog: true, name: others.length === 0 ? asName(name) : undefined };
  }
  if (program === "journalctl") return { isLog: true, name: asUnit(option(/ (?:-[a-z]*u ?|--unit[ =])(\S+)/)) };
  if (program === "systemctl" && /^(?:re)?start$/.test(operands[0] ?? ""))
    return { isLog: true, name: asUnit(operands[1]) };
  if (/^(?:tail|head|z?cat|less|more|[ez]?grep|type|get-content)$/.test(program))
    return { path: operands.findLast((word) => /[./\\]/.test(word)) };
  return {};
}

const asName = (word = "") => (/^[a-z\d][\w.@-]*$/i.test(word) && !NO_NAME.test(word) ? word : undefined);

const asUnit = (word = "") => asName(word.replace(/\.service$/, ""));

function asKind(resource: string): string | undefined {
  const [word = ""] = resource.toLowerCase().split(".");
  if (!/^[a-z\d]+$/.test(word) || word === "all") return undefined;
  return SHORT_KINDS.get(word) ?? word.replace(/ies$/, "y").replace(/(?<=ss)es$|(?<!s)s$/, "");
}
