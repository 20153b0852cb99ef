"""Citations for a whole log of questions, documents and answers."""
