PAPER = """@inproceedings{eberle-etal-2023-rather,
  title = {Rather a Nurse than a Physician - Contrastive Explanations under Investigation},
  author = {Eberle, Oliver and Chalkidis, Ilias and Cabello, Laura and Brandl, Stephanie},
  booktitle = {Proceedings of EMNLP},
  year = {2023}
}"""
