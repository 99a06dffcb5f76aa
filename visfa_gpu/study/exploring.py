class Explorable:
    pass
