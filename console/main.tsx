import { render } from "preact";
import "./style/index.css";
import { App } from "./views/app.js";
import { exportedPage } from "./views/exported.js";

const Page = document.getElementById("snapshot") ? exportedPage() : App;
// In a task of its own, since parsing a large export has taken long enough.
setTimeout(() => render(<Page />, document.body.appendChild(document.createElement("div"))));
