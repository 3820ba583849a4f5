import { render } from "preact";
import "./style/index.css";
import { App } from "./views/app.js";
import { exportedPage } from "./views/exported.js";

const Page = document.getElementById("snapshot") ? exportedPage() : App;
render(<Page />, document.body.appendChild(document.createElement("div")));
