// Starts the console: the login form, or the shell for whoever is let in.

import { onUnauthorized } from "./lib/api.js";
import { resume } from "./lib/session.js";
import { showLogin, showRefusal } from "./login.js";
import { showShell } from "./shell.js";

function enter() {
  // Starting anew ends every poll and dialog, and leaves no data on the screen.
  onUnauthorized(() => location.reload());
  showShell();
}

resume().then(enter, (error) => (error.status === 401 ? showLogin(enter) : showRefusal(error)));
