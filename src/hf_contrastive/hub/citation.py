PAPER = """@inproceedings{eberle-etal-2023-rather,
  title = {Rather a Nurse than a Physician - Contrastive Explanations under Investigation},
  author = {Eberle, Oliver and Chalkidis, Ilias and Cabello, Laura and Brandl, Stephanie},
  booktitle = {Proceedings of the 2023 Conference on Empirical Methods in Natural Language Processing},
  publisher = {Association for Computational Linguistics},
  year = {2023},
  pages = {6907--6920},
  doi = {10.18653/v1/2023.emnlp-main.427}
}"""
