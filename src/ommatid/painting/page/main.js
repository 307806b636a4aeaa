// Putting the page together.

import { showApplying } from "./applying.js";
import { showClasses } from "./class-list.js";
import { followServer } from "./connection.js";
import { showControls } from "./controls.js";
import { byId } from "./dom.js";
import { showImages } from "./image-list.js";
import { listenToKeys } from "./keys.js";
import { showMeasures } from "./measures.js";
import { goToStart } from "./navigation.js";
import { showObjectPanel } from "./object-panel.js";
import { sendLeftovers } from "./outbox.js";
import { showPlanes } from "./planes.js";
import { listenToPointers } from "./pointer.js";
import { showScene } from "./scene.js";
import { showStatus } from "./status.js";
import { rememberView, restoreView } from "./view.js";

restoreView();
showControls();
showClasses();
showImages();
showPlanes();
showObjectPanel();
showMeasures();
showStatus();
showApplying();
showScene();
listenToPointers(byId.canvas("canvas"));
listenToKeys();
sendLeftovers();
followServer();
await goToStart();
rememberView();
