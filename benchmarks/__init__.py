"""Speed and memory, compared with the usual tools. `./run_all.sh speed --help` lists the parts."""
