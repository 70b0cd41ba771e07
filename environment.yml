# conda env create -f environment.yml && conda activate clcl
name: clcl
channels:
  - conda-forge
dependencies:
  - python=3.15
  - pip=26.2.1
  - pip:
      - --constraint constraints.txt
      - --editable .[dev]
