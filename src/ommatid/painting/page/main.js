// Putting the page together.

import { showApplying } from "./applying.js";
import { showClasses } from "./class-list.js";
import { followServer } from "./connection.js";
import { showControls } from "./controls.js";
import { byId } from "./dom.js";
import { showImages } from "./image-list.js";
import { listenToKeys } from "./keys.js";
import { goToStart } from "./navigation.js";
import { sendLeftovers } from "./outbox.js";
import { listenToPointers } from "./pointer.js";
import { showScene } from "./scene.js";
import { showStatus } from "./status.js";

showControls();
showClasses();
showImages();
showStatus();
showApplying();
showScene();
listenToPointers(byId.canvas("canvas"));
listenToKeys();
sendLeftovers();
followServer();
goToStart();
