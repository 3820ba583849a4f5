import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { findProgram } from "./programs.js";

const DAY_MS = 86_400_000;
const NEW_KEY = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
const CONFIG = `[ca]
default_ca = own
[own]
database = index.txt
new_certs_dir = .
rand_serial = yes
unique_subject = no
default_md = sha256
copy_extensions = copy
policy = any
[any]
commonName = supplied
`;

/** A certificate authority in `folder`. Its paths are those of PEM files. */
export function createAuthority(folder: string) {
  const openssl = (line: string) =>
    execFileSync(findProgram("openssl"), line.split(" "), { cwd: folder, stdio: "pipe" });
  const date = (days: number) => new Date(Date.now() + days * DAY_MS).toISOString().replace(/[-:T]|\.\d+/g, "");
  writeFileSync(join(folder, "ca.cnf"), CONFIG);
  writeFileSync(join(folder, "index.txt"), "");
  openssl(`req -x509 ${NEW_KEY} -subj /CN=Loopback-Authority -days 365 -keyout ca.key -out ca.crt`);
  return {
    root: join(folder, "ca.crt"),
    /** For 127.0.0.1, and valid for the 90 days that end `daysLeft` from now. A second call replaces the files. */
    issue(name: string, daysLeft: number) {
      openssl(
        `req ${NEW_KEY} -subj /CN=${name} -addext subjectAltName=IP:127.0.0.1 -keyout ${name}.key -out ${name}.csr`,
      );
      const dates = `-startdate ${date(daysLeft - 90)} -enddate ${date(daysLeft)}`;
      openssl(
        `ca -batch -notext -config ca.cnf -cert ca.crt -keyfile ca.key ${dates} -in ${name}.csr -out ${name}.crt`,
      );
      return { cert: join(folder, `${name}.crt`), key: join(folder, `${name}.key`) };
    },
  };
}
