import { render } from "preact";
import { watchAddress } from "./client/address.js";
import { followZone } from "./client/zone.js";
import "./style/index.css";
import { App } from "./views/app.js";
import { exportedPage } from "./views/exported.js";

watchAddress();
const root = document.body.appendChild(document.createElement("div"));
// Loading this script, parsing an export and the first render each get a task, since together they would block the page.
setTimeout(() => {
  const Page = document.getElementById("snapshot") ? exportedPage() : App;
  setTimeout(() => followZone(() => render(<Page />, root)));
});
