import "./styles/base.css";
import "./styles/shell.css";
import "./styles/table.css";
import "./styles/views.css";

import { render } from "preact";

import { App } from "./app";
import { param } from "./state/address";
import { greetHost, openExample } from "./state/host";
import { attempt } from "./state/problem";

render(<App />, document.body);
attempt("Cannot load from the server", greetHost());
if (param("example")) attempt("Cannot load the example", openExample());
