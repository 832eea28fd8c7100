import { reportLink } from "./report_link.js";
import { mountExplorer } from "./shell.js";

mountExplorer(document.body, reportLink(JSON.parse(document.getElementById("data").textContent)));
