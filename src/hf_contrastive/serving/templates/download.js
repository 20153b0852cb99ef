(file) => {
  if (!file) return null;
  const bytes = atob(file.content);
  const content = new Uint8Array(bytes.length).map((_, index) => bytes.charCodeAt(index));
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(new Blob([content])), download: file.name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
  return null; // so that it is not saved again after a later error
}
