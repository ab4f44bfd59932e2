import "./styles/base.css";
import "./styles/shell.css";
import "./styles/table.css";
import "./styles/views.css";

import { render } from "preact";

import { App } from "./app";

render(<App />, document.body);
