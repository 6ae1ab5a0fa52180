name: nobody
