"""Install instructions outside spec files: pages, notebooks, shell scripts, Makefiles and Apptainer definitions."""
