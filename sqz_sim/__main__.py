from sqz_sim.cli import script

if __name__ == "__main__":
    script()
