// Zooming and searching in a flame graph. Frames stand in depth-first order. Each is an <svg> of
// its own, which clips its label, and is placed in percent, so the graph follows the window.

/* exported FlameGraph */
"use strict";

class FlameGraph {
    // `onDescribe` gets the description of the frame under the pointer, or "".
    constructor(root, onDescribe) {
        this.root = root;
        this.frames = [];
        const open = [];
        for (const element of root.querySelectorAll(".frame")) {
            const depth = Number(element.dataset.depth);
            const description = element.querySelector("title").textContent;
            const frame = {
                element,
                depth,
                description,
                name: description.slice(0, description.indexOf("\n")),
                left: parseFloat(element.getAttribute("x")),
                width: parseFloat(element.getAttribute("width")),
                parent: open[depth - 1],
            };
            open[depth] = frame;
            this.frames.push(frame);
        }

        const byElement = new Map(this.frames.map(frame => [frame.element, frame]));
        const frameAt = event => byElement.get(event.target.closest(".frame"));
        root.addEventListener("click", event => frameAt(event) && this.zoom(frameAt(event)));
        root.addEventListener("pointerover", event => {
            onDescribe(frameAt(event) ? frameAt(event).description.replace(/\n/g, " · ") : "");
        });
        root.addEventListener("pointerleave", () => onDescribe(""));
        window.addEventListener("resize", () => this.zoom(this.focus));
        this.reset();
    }

    reset() {
        this.zoom(this.frames[0]);
    }

    // Gives `focus` the whole width, with its callers dimmed and all other branches hidden.
    zoom(focus) {
        if (!focus) {
            return;
        }
        this.focus = focus;
        const callers = new Set();
        for (let frame = focus.parent; frame; frame = frame.parent) {
            callers.add(frame);
        }
        const inside = new Set([focus]);
        const pixelsPerPercent = document.documentElement.clientWidth / 100;
        const narrowestLabel = 24;
        for (const frame of this.frames) {
            if (inside.has(frame.parent)) {
                inside.add(frame);
            }
            const isCaller = callers.has(frame);
            const isShown = isCaller || inside.has(frame);
            const { classList } = frame.element;
            classList.toggle("caller", isCaller);
            classList.toggle("outside", !isShown);
            if (isShown) {
                const left = isCaller ? 0 : 100 * (frame.left - focus.left) / focus.width;
                const width = isCaller ? 100 : 100 * frame.width / focus.width;
                frame.element.setAttribute("x", `${left}%`);
                frame.element.setAttribute("width", `${width}%`);
                classList.toggle("narrow", width * pixelsPerPercent < narrowestLabel);
            }
        }
    }

    // Marks the frames whose name holds `text`, and says what share they have. A match inside
    // another adds nothing.
    search(text) {
        const wanted = text.toLowerCase();
        const covered = new Set();
        let share = 0;
        for (const frame of this.frames) {
            const isFound =
                wanted !== "" && frame.depth > 0 && frame.name.toLowerCase().includes(wanted);
            frame.element.classList.toggle("found", isFound);
            if (covered.has(frame.parent)) {
                covered.add(frame);
            } else if (isFound) {
                covered.add(frame);
                share += frame.width;
            }
        }
        if (wanted === "") {
            return "";
        }
        return covered.size ? `${share.toFixed(1)}% match` : "No match";
    }
}
