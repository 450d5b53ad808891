import sys

if __name__ == "__main__":
    if not sys.flags.safe_path:
        # `python -m` puts the working directory first, where a numpy.py would replace the library.
        del sys.path[0]

    from deciban.cli.main import main

    main()
