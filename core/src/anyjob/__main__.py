from anyjob.cli import main

main(prog_name="anyjob")
