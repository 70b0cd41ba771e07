# On Colab this installs the project. Anywhere else it does nothing.
import importlib.util
import pathlib
import subprocess
import sys

SOURCE = ""  # a URL for pip. While it is "", upload the project's wheel or zip.
if "google.colab" in sys.modules and not importlib.util.find_spec("clcl_utils"):
    requirement = SOURCE
    if not requirement:
        archives = [*pathlib.Path().glob("clcl*.whl"), *pathlib.Path().glob("clcl*.zip")]
        if not archives:
            archives = list(importlib.import_module("google.colab.files").upload())
        requirement = str(pathlib.Path(archives[0]).resolve())
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", requirement], check=True)
    importlib.invalidate_caches()
