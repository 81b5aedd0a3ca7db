import sys

from nbdebug.cli import main

sys.exit(main())
