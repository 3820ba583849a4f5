import { render } from "preact";
import { watchAddress } from "./client/address.js";
import { followZone } from "./client/zone.js";
import "./style/index.css";
import { App } from "./views/app.js";
import { exportedPage } from "./views/exported.js";

watchAddress();
const Page = document.getElementById("snapshot") ? exportedPage() : App;
const root = document.body.appendChild(document.createElement("div"));
// In a task of its own, since parsing a large export has taken long enough.
setTimeout(() => followZone(() => render(<Page />, root)));
