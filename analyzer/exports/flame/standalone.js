// The controls of a flame graph that is a file of its own.

/* global FlameGraph */
"use strict";

const statusLine = document.getElementById("status");
const hint = statusLine.textContent;
const graph = new FlameGraph(document.querySelector(".flame"), description => {
    statusLine.textContent = description || hint;
});

const searchBox = document.getElementById("search");
searchBox.addEventListener("input", () => {
    document.getElementById("matches").textContent = graph.search(searchBox.value);
});

document.addEventListener("keydown", event => {
    if (event.key === "Escape") {
        graph.reset();
    }
});
