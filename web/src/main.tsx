import "./styles/base.css";
import "./styles/shell.css";
import "./styles/table.css";
import "./styles/views.css";

import { render } from "preact";

import { App } from "./app";
import { param } from "./state/address";
import { attempt } from "./state/files";
import { greetHost, openExample } from "./state/host";

render(<App />, document.body);
attempt("Cannot load from the server", greetHost());
if (param("example")) attempt("Cannot load the example", openExample());
