// Building the document. Text only ever enters it as text, never as markup.

const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Replaces the children, and gives the focus to the new child that has the old one's `id`. */
function refill(parent, children) {
  const focused = parent.contains(document.activeElement) && document.activeElement.id;
  parent.replaceChildren(...children);
  if (focused) byId(focused)?.focus({ preventScroll: true });
}

/** A `disabled` button would drop the keyboard's focus on reaching the last page. */
function offer(button, action) {
  button.setAttribute("aria-disabled", !action);
  button.onclick = action || null;
}

function makeCopyButton(button) {
  const label = button.textContent;
  button.onblur = () => (button.textContent = label);
  button.onclick = async () => {
    const source = byId(button.dataset.copies);
    try {
      await navigator.clipboard.writeText(source.textContent);
      button.textContent = "Copied";
    } catch {
      // A page served over plain HTTP has no `navigator.clipboard`. A copied selection loses its last newline.
      getSelection().selectAllChildren(source);
      document.oncopy = (event) => {
        event.clipboardData.setData("text/plain", source.textContent);
        event.preventDefault();
      };
      button.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl+C";
      document.oncopy = null;
    }
  };
}
